unit_sources += files('plan_test.cpp', 'ring_test.cpp')

# The driver double stands behind these calls; connectx_calls.cpp has a wrapper for each.
wrapped = []
foreach call : ['rte_eal_remote_launch', 'rte_eth_dev_adjust_nb_rx_tx_desc', 'rte_eth_dev_configure',
                'rte_eth_dev_get_mtu', 'rte_eth_dev_info_get', 'rte_eth_dev_owner_set', 'rte_eth_dev_set_mtu',
                'rte_eth_dev_start', 'rte_eth_dev_stop', 'rte_eth_link_get_nowait', 'rte_eth_macaddr_get',
                'rte_eth_rx_queue_setup', 'rte_eth_stats_get', 'rte_eth_tx_queue_setup', 'rte_eth_xstats_get',
                'rte_eth_xstats_get_names', 'rte_flow_create', 'rte_flow_flush', 'rte_flow_isolate',
                'rte_pktmbuf_pool_create']
  wrapped += '-Wl,--wrap=' + call
endforeach
executable('dpdk-tests',
           'connectx.cpp', 'connectx_calls.cpp', 'connectx_rules.cpp', 'rig.cpp',
           'lanes_test.cpp', 'link_test.cpp', 'port_test.cpp',
           dependencies: [internal_dep, dpdk_dep, dependency('gtest')], link_args: wrapped,
           override_options: ['optimization=0'])
