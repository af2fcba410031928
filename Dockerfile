# The default target is the service alone. `--target sam2` adds the learned tracker and its weights.
ARG PYTHON=python:3.13.7-slim-trixie

FROM ${PYTHON} AS build
# PyMaxflow has no wheel for Linux on Arm.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/segcore
ENV PATH=/opt/segcore/bin:$PATH
WORKDIR /src
COPY requirements/runtime.txt .
RUN pip install --no-cache-dir --require-hashes --no-deps -r runtime.txt
COPY pyproject.toml README.md ./
COPY segcore segcore
COPY worker worker
COPY app app
RUN pip install --no-cache-dir --no-deps .
# On a processor of another kind the kernels are compiled again, before the first job.
RUN cd / && NUMBA_CACHE_DIR=/opt/segcore/kernels python -c "from segcore.warm import warm_up; warm_up()" \
    && chmod -R a+rX /opt/segcore/kernels && date +%s%N > /opt/segcore/kernels/build

FROM build AS build-sam2
RUN pip install --no-cache-dir ".[sam2]"
RUN cd / && HF_HOME=/opt/segcore/weights python -m segcore.objects.sam2.weights \
    && chmod -R a+rX /opt/segcore/weights

FROM ${PYTHON} AS runtime
# Any user id can run the image, and nothing is written outside the data folder.
RUN useradd --uid 10001 --home-dir /data segcore && install -d -o segcore -m 1777 /data
COPY scripts/entrypoint.sh /opt/entrypoint.sh
ENV PATH=/opt/segcore/bin:$PATH SEGCORE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels \
    HOME=/data USER=segcore
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["sh", "/opt/entrypoint.sh", "/opt/segcore/kernels", "segcore"]
CMD ["serve", "--host=0.0.0.0"]

FROM runtime AS sam2
COPY --from=build-sam2 /opt/segcore /opt/segcore
ENV HF_HOME=/opt/segcore/weights HF_HUB_OFFLINE=1

FROM runtime AS service
COPY --from=build /opt/segcore /opt/segcore
