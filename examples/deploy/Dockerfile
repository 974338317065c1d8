# Build from the root of the repository, with `--file examples/deploy/Dockerfile`.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# The built-in policies are committed, so this needs no Wasm target.
RUN cargo build --locked --release

FROM maven:3-eclipse-temurin-17 AS agent
WORKDIR /src
COPY host/java host/java
RUN host/java/build

FROM debian:bookworm-slim
COPY --from=agent /src/target/java/weir-agent.jar /usr/local/share/weir/
COPY --from=build /src/target/release/weir /usr/local/bin/weir
RUN install --directory --owner=9347 --group=9347 --mode=700 /var/lib/weir
USER 9347:9347
WORKDIR /var/lib/weir
# Commands such as `weir status` find the running host through this too.
ENV WEIR_STATE_DIR=/var/lib/weir
ENTRYPOINT ["weir"]
CMD ["run"]
