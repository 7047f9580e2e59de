# In place of parca.yaml: each container is a target of its own, which its node's agent serves.
# The agents need a hostPort for this; docs/fleet.md has the command.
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
    # Discovery gives a target for each port of a container. These rules make them one.
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_phase]
        regex: Running
        action: keep
      - source_labels: [__meta_kubernetes_pod_host_ip]
        regex: ([0-9.]+)
        replacement: $1:7071
        target_label: __address__
      - source_labels: [__meta_kubernetes_pod_host_ip]
        regex: (.*:.*)
        replacement: "[$1]:7071"
        target_label: __address__
      - source_labels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_name]
        separator: /
        target_label: __param_pod
      - source_labels: [__meta_kubernetes_pod_container_name]
        target_label: __param_container
      - source_labels: [__meta_kubernetes_pod_container_name]
        target_label: container
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
    profiling_config: &cpu_only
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

  # What runs on a node outside any container.
  - job_name: backdraft-host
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
      - target_label: __param_container
        replacement: "[host]"
    profiling_config: *cpu_only
