sources += files('card_checks.cpp', 'drop_watch.cpp', 'explainer.cpp', 'field_view.cpp', 'flow_summary.cpp',
                 'flow_text.cpp', 'frame_faults.cpp', 'headers.cpp', 'host.cpp', 'host_checks.cpp',
                 'icrc_forensics.cpp', 'infer_config.cpp', 'psn_history.cpp', 'survey.cpp')
