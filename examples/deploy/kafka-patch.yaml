# Adds the agent and a Weir host to a StatefulSet of Kafka brokers, on Kubernetes 1.29 or later. It
# changes only the pod's template, which a running StatefulSet allows. The image is the Dockerfile's.
#
# Change these to yours: the container `kafka`, the volume `data`, and the folder /var/lib/kafka/data.
# It takes `node.id` to be the pod's index. If the broker has KAFKA_OPTS, add those to the value here.
spec:
  template:
    spec:
      containers:
        - name: kafka
          env:
            - name: KAFKA_OPTS
              value: -javaagent:/opt/weir/weir-agent.jar -Dweir.page=/run/weir/verdicts
          volumeMounts:
            - { name: weir-agent, mountPath: /opt/weir, readOnly: true }
            - { name: weir-page, mountPath: /run/weir, readOnly: true }
      initContainers:
        - name: weir-agent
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
        # It starts before the broker and stops after it. It has no startup or readiness probe, since
        # either could take the broker out of service.
        - name: weir
          image: *image
          restartPolicy: Always
          args:
            - run
            - --policy-dir=/etc/weir/policies
            - --set=node.id=$(NODE_ID)
            - --set=log.dirs=/var/lib/kafka/data
            - --set=weir.page.file=/run/weir/verdicts
            - --set=weir.monitor.listen=0.0.0.0:9348
          env:
            - { name: WEIR_STATE_DIR, value: /var/lib/weir/state }
            - name: NODE_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          ports:
            - { name: weir-monitor, containerPort: 9348 }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext: *restricted
          # No subPath: the kubelet would never update the policies.
          volumeMounts:
            - { name: data, mountPath: /var/lib/kafka/data, readOnly: true }
            - { name: weir-policies, mountPath: /etc/weir/policies, readOnly: true }
            - { name: weir-page, mountPath: /run/weir }
            - { name: weir-state, mountPath: /var/lib/weir }
      volumes:
        - { name: weir-agent, emptyDir: {} }
        - { name: weir-page, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
        # It outlives a restart of the sidecar, but not of the pod.
        - { name: weir-state, emptyDir: {} }
        # Policies are keys such as write.wasm, under binaryData. Without it the built-in ones decide.
        - { name: weir-policies, configMap: { name: weir-policies, optional: true } }
