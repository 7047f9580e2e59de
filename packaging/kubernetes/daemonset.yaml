# The agent on every node. docs/fleet.md tells how to make the image and the secret.
apiVersion: v1
kind: Namespace
metadata:
  name: backdraft
  labels:
    # No stricter level allows the host's pids and files.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: backdraft
  namespace: backdraft
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: backdraft
  template:
    metadata:
      labels:
        app.kubernetes.io/name: backdraft
    spec:
      hostPID: true
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: backdraft # as you named it in your registry
          args:
            - agent
            - --host-root=/host
            - --listen=0.0.0.0:7071
            - --token-file=/etc/backdraft-token/token
            - --push-label=host.name=$(NODE_NAME)
          env:
            # A pod has a host name of its own.
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 7071
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            # No limit on CPU time: a throttled collector loses samples.
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Where kernel.perf_event_paranoid is above 2, add SYS_ADMIN.
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SYSLOG
                - IPC_LOCK
                - SYS_NICE
            # CRI-O's default profile refuses perf_event_open() without SYS_ADMIN before 1.35.1.
            # With containerd or a later CRI-O, RuntimeDefault will do.
            seccompProfile:
              type: Unconfined
            # The runtimes' other policies keep a container out of the rest of /proc.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: host
              mountPath: /host
              readOnly: true
              mountPropagation: HostToContainer
            - name: token
              mountPath: /etc/backdraft-token
              readOnly: true
            - name: state
              mountPath: /var/lib/backdraft
      volumes:
        - name: host
          hostPath:
            path: /
            type: Directory
        - name: token
          secret:
            secretName: backdraft
        # Snapshots and the history, 1 GiB each. An emptyDir would end with the pod.
        - name: state
          hostPath:
            path: /var/lib/backdraft
            type: DirectoryOrCreate
