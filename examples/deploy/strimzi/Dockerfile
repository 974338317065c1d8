# Strimzi's Kafka image with Weir in it. First build ../Dockerfile as weir:1.1.0, and give the image
# that your operator uses with `--build-arg STRIMZI_KAFKA=IMAGE`.
ARG STRIMZI_KAFKA
FROM weir:1.1.0 AS weir

FROM ${STRIMZI_KAFKA}
COPY --from=weir /usr/local/bin/weir /usr/local/bin/
COPY --from=weir /usr/local/share/weir/weir-agent.jar /opt/weir/
COPY with-weir /usr/local/bin/
# Strimzi empties /tmp at each start. `weir status` finds the running host through this too.
ENV WEIR_STATE_DIR=/dev/shm/weir/state
# The operator gives its start script as the container's arguments.
ENTRYPOINT ["with-weir"]
