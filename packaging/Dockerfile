# The hub. Build it from the repository's root: docker build -f packaging/Dockerfile -t roundtable .

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home --home-dir /data/home roundtable \
    && install -d -o roundtable -g roundtable /data/project
COPY --from=build /built/bin/roundtable /usr/local/bin/
USER roundtable
WORKDIR /data/project
# The store, and the home folder with its approvals.
VOLUME /data
EXPOSE 7878
ENTRYPOINT ["roundtable"]
CMD ["serve", "--http", "0.0.0.0:7878"]
