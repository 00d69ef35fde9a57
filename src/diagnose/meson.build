sources += files('drop_watch.cpp', 'explainer.cpp', 'flow_summary.cpp', 'flow_text.cpp', 'frame_faults.cpp',
                 'headers.cpp', 'icrc_forensics.cpp', 'psn_history.cpp', 'survey.cpp')
