# One image for the scheduler (`run`) and the webhook (`admission`).
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv /opt/monoceros
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN /opt/monoceros/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
COPY --from=build /opt/monoceros /opt/monoceros
# NumPy's linear algebra is not used, and would start a thread for each of the node's cores.
ENV PATH=/opt/monoceros/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER 65532:65532
EXPOSE 9080 9089 9889
ENTRYPOINT ["monoceros"]
CMD ["--help"]
