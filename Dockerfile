FROM python:3.13-slim

# numba keys its cache by processor. Kernels for a generic one are found again on whatever host runs the image.
ENV PATH=/opt/reranker/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/reranker \
    NUMBA_CPU_NAME=generic \
    RERANKER_DATA_DIR=/var/lib/reranker

COPY . /usr/src/reranker
RUN python -m venv /opt/reranker \
 && pip install --no-cache-dir /usr/src/reranker
# numba will not read a cache that it could not write to.
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/reranker reranker \
 && install -d -o 10001 -g 10001 /var/cache/reranker /var/lib/reranker

USER 10001:10001
WORKDIR /var/lib/reranker
RUN python -m reranker.precompile

VOLUME /var/lib/reranker
EXPOSE 8700
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8700'); c.request('GET', '/_rerank/health'); exit(c.getresponse().status != 200)"]

# With no key set, the service answers nobody outside the container.
ENTRYPOINT ["reranker"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8700"]
