# The host's image. You can also use it as a small image for a template's workspace, and as the
# `image` under [kube], from which the wharf binary is copied into each pod.
#
# To use a packaged binary and compile nothing, unpack the tarball and add `--build-context wharf=FOLDER`, with the
# folder that has bin/.
ARG BASE=debian:bookworm-slim

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends npm
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM scratch AS wharf
COPY --from=build /out /

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home wharf
COPY --from=wharf /bin/wharf /usr/local/bin/
USER 1000
EXPOSE 7420
ENTRYPOINT ["wharf"]
CMD ["serve", "--bind", "0.0.0.0"]
