# A Fluss cluster of one coordinator and one tablet server, each with the agent and a Weir host.
# First run host/java/build.
x-weir: &weir
  image: weir:1.1.0
  build: { context: ../.., dockerfile: examples/deploy/Dockerfile }
  restart: unless-stopped

services:
  zookeeper:
    image: zookeeper:3.8

  coordinator:
    image: apache/fluss:0.9.1-incubating
    command: coordinatorServer
    depends_on: [zookeeper]
    environment:
      FLUSS_ENV_JAVA_OPTS_CS: &options -javaagent:/opt/weir/weir-agent.jar -Dweir.page=/run/weir/verdicts
      FLUSS_PROPERTIES: |
        zookeeper.address: zookeeper:2181
        bind.listeners: FLUSS://coordinator:9123
        remote.data.dir: /tmp/fluss/remote-data
    volumes:
      - ../../target/java/weir-agent.jar:/opt/weir/weir-agent.jar:ro
      - coordinator-page:/run/weir:ro

  coordinator-weir:
    <<: *weir
    network_mode: service:coordinator
    command: run --zookeeper zookeeper:2181 --set weir.page.file=/run/weir/verdicts
    volumes:
      - coordinator-page:/run/weir

  tablet-server:
    image: apache/fluss:0.9.1-incubating
    command: tabletServer
    depends_on: [coordinator]
    environment:
      FLUSS_ENV_JAVA_OPTS_TS: *options
      FLUSS_PROPERTIES: |
        zookeeper.address: zookeeper:2181
        bind.listeners: FLUSS://tablet-server:9123
        remote.data.dir: /tmp/fluss/remote-data
        tablet-server.id: 0
        data.dir: /tmp/fluss/data
    volumes:
      - ../../target/java/weir-agent.jar:/opt/weir/weir-agent.jar:ro
      - tablet-page:/run/weir:ro
      - tablet-data:/tmp

  tablet-weir:
    <<: *weir
    network_mode: service:tablet-server
    command: >-
      run --zookeeper zookeeper:2181 --set weir.page.file=/run/weir/verdicts
      --set weir.server-id=0 --data-dir /data
    volumes:
      - tablet-page:/run/weir
      - tablet-data:/data:ro

volumes:
  coordinator-page: &page
    driver_opts: { type: tmpfs, device: tmpfs, o: "size=1m,uid=9347,mode=755" }
  tablet-page: *page
  tablet-data: {}
