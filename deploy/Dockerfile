# Every service and command, with no torch. Build it from the project's root.
# This stage has a compiler, because Faust has no wheel for Linux on Arm.
FROM python:3.11.13-bookworm AS build
# upstander/ links to the folders beside it, so they are copied together.
COPY . /source
RUN python -m venv /opt/upstander && /opt/upstander/bin/pip install --no-cache-dir '/source[oidc,postgres,schema-registry]'

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --create-home upstander
COPY --from=build /opt/upstander /opt/upstander
ENV PATH=/opt/upstander/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/home/upstander/compiled \
    UPSTANDER_METRICS_HOST=0.0.0.0 \
    UPSTANDER_METRICS_PORT=9464
USER 10001
WORKDIR /home/upstander
# Compile the scoring loops now, so that a container on a similar processor starts quickly,
# even with a read-only root.
RUN python -c "import upstander; upstander.Moderator.load()"
ENTRYPOINT ["upstander"]
CMD ["worker"]
