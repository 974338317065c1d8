# Values for Fluss's own Helm chart, on Kubernetes 1.29 or later. Each server gets the agent, and a
# Weir host as a sidecar. They add no volume claim, so a running release can be upgraded with them.
# The image is the Dockerfile's. Helm replaces lists, so merge in any that you already set.
tablet:
  extraEnv:
    - name: FLUSS_ENV_JAVA_OPTS_TS
      value: &options -javaagent:/opt/weir/weir-agent.jar -Dweir.page=/run/weir/verdicts
  extraVolumes: &volumes
    - { name: weir-agent, emptyDir: {} }
    - { name: weir-page, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
    # It outlives a restart of the sidecar, but not of the pod.
    - { name: weir-state, emptyDir: {} }
    # Policies are keys such as write.wasm, under binaryData. Without it the built-in ones decide.
    - { name: weir-policies, configMap: { name: weir-policies, optional: true } }
  extraVolumeMounts: &mounts
    - { name: weir-agent, mountPath: /opt/weir, readOnly: true }
    - { name: weir-page, mountPath: /run/weir, readOnly: true }
  initContainers:
    - &copy-agent
      name: weir-agent
      image: &image weir:1.1.0
      command: [cp, /usr/local/share/weir/weir-agent.jar, /opt/weir]
      securityContext: &restricted
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumeMounts:
        - { name: weir-agent, mountPath: /opt/weir }
    # It starts before the server and stops after it. It has no startup or readiness probe, since
    # either could take the server out of service.
    - &sidecar
      name: weir
      image: *image
      restartPolicy: Always
      args:
        - run
        - --config=/opt/conf/server.yaml
        - --policy-dir=/etc/weir/policies
        - --set=weir.page.file=/run/weir/verdicts
        - --set=weir.monitor.listen=0.0.0.0:9348
        - --set=weir.server-id=$(SERVER_ID)
      env:
        - { name: WEIR_STATE_DIR, value: /var/lib/weir/state }
        - name: SERVER_ID
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
      ports:
        - { name: weir-monitor, containerPort: 9348 }
      resources:
        requests: { cpu: 50m, memory: 128Mi }
        limits: { memory: 512Mi }
      securityContext: *restricted
      # No subPath: the kubelet would never update those files.
      volumeMounts:
        - { name: fluss-conf, mountPath: /opt/conf, readOnly: true }
        - { name: data, mountPath: /tmp/fluss/data, readOnly: true }
        - { name: weir-policies, mountPath: /etc/weir/policies, readOnly: true }
        - { name: weir-page, mountPath: /run/weir }
        - { name: weir-state, mountPath: /var/lib/weir }

coordinator:
  extraEnv:
    - name: FLUSS_ENV_JAVA_OPTS_CS
      value: *options
  extraVolumes: *volumes
  extraVolumeMounts: *mounts
  initContainers:
    - *copy-agent
    - <<: *sidecar
      args:
        - run
        - --config=/opt/conf/server.yaml
        - --policy-dir=/etc/weir/policies
        - --set=weir.page.file=/run/weir/verdicts
        - --set=weir.monitor.listen=0.0.0.0:9348
