# Builds `word_count` for a cluster. From the repository's root:
#   docker build -f deploy/Dockerfile -t stormglass-word-count .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p stormglass-examples --all-features --bin word_count

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/target/release/word_count /usr/local/bin/
USER 65534:65534
EXPOSE 2101
ENTRYPOINT ["word_count"]
