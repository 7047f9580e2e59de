# A configuration of the Parca server, which scrapes the agents of daemonset.yaml.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: /var/lib/parca

scrape_configs:
  - job_name: backdraft
    # Each scrape asks for the next interval, so its time-out must be longer.
    scrape_interval: 15s
    scrape_timeout: 30s
    authorization:
      credentials_file: /etc/backdraft-token/token
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [backdraft]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
        regex: backdraft
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
    profiling_config:
      pprof_config:
        process_cpu:
          enabled: true
          path: /debug/pprof/profile
          delta: true
        # Parca asks for these unless told not to, and only Go programs have them.
        memory: { enabled: false }
        block: { enabled: false }
        goroutine: { enabled: false }
        mutex: { enabled: false }
