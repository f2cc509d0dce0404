# From the project's root: docker build -f deploy/Dockerfile -t oddpair .
FROM python:3.11-slim AS base
# Kernels compiled for a generic processor load on any machine of the same architecture.
ENV PATH=/opt/oddpair/bin:$PATH NUMBA_CPU_NAME=generic

FROM base AS build
ARG EXTRAS=avro
COPY pyproject.toml README.md /source/
COPY service /source/service
RUN python -m venv /opt/oddpair && pip install --no-cache-dir "/source[$EXTRAS]"
COPY deploy/compile_kernels.py /source/
RUN NUMBA_CACHE_DIR=/opt/oddpair/kernels python /source/compile_kernels.py \
    && chmod -R a+rX /opt/oddpair/kernels

FROM base
COPY --from=build /opt/oddpair /opt/oddpair
COPY deploy/entrypoint.sh /opt/oddpair/
RUN useradd --uid 10001 --user-group --no-create-home oddpair \
    && install -d -o oddpair -g oddpair -m 700 /var/lib/oddpair
# Only /var/lib/oddpair and /tmp are written, so the root file system can be read-only.
ENV NUMBA_CACHE_DIR=/tmp/kernels ODDPAIR_STATE=/var/lib/oddpair/state ODDPAIR_LISTEN=0.0.0.0:9464
USER 10001:10001
WORKDIR /var/lib/oddpair
VOLUME /var/lib/oddpair /tmp
EXPOSE 9464
ENTRYPOINT ["sh", "/opt/oddpair/entrypoint.sh"]
CMD ["serve"]
