# Values for Fluss's own Helm chart, on Kubernetes 1.29 or later. Each server gets the agent, and a
# Weir host as a sidecar. The image is the Dockerfile's.
tablet:
  extraEnv:
    - name: FLUSS_ENV_JAVA_OPTS_TS
      value: &options -javaagent:/opt/weir/weir-agent.jar -Dweir.page=/run/weir/verdicts
  extraVolumes: &volumes
    - { name: weir-agent, emptyDir: {} }
    - { name: weir-page, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
    # It outlives a restart of the sidecar, but not of the pod.
    - { name: weir-state, emptyDir: {} }
  extraVolumeMounts: &mounts
    - { name: weir-agent, mountPath: /opt/weir, readOnly: true }
    - { name: weir-page, mountPath: /run/weir, readOnly: true }
  initContainers:
    - &copy-agent
      name: weir-agent
      image: weir:1.0.0
      command: [cp, /usr/local/share/weir/weir-agent.jar, /opt/weir]
      volumeMounts:
        - { name: weir-agent, mountPath: /opt/weir }
    # It starts before the server and stops after it. It has no startup or readiness probe, since
    # either could take the server out of service.
    - &sidecar
      name: weir
      image: weir:1.0.0
      restartPolicy: Always
      args:
        - run
        - --config=/opt/conf/server.yaml
        - --set=weir.page.file=/run/weir/verdicts
        - --set=weir.server-id=$(SERVER_ID)
      env:
        - name: WEIR_STATE_DIR
          value: /var/lib/weir/state
        - name: SERVER_ID
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
      volumeMounts:
        - { name: fluss-conf, mountPath: /opt/conf, readOnly: true }
        - { name: data, mountPath: /tmp/fluss/data, readOnly: true }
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
        - --set=weir.page.file=/run/weir/verdicts
