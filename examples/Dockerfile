# Build it in a folder that holds a clone of tapegrad, serve.py and model.safetensors:
#   docker buildx build --file tapegrad/examples/Dockerfile --tag model .
FROM python:3.12 AS build
COPY tapegrad /src
RUN pip wheel /src --wheel-dir /wheels

FROM python:3.12-slim
RUN --mount=from=build,source=/wheels,target=/wheels pip install --no-cache-dir --no-index /wheels/*.whl
WORKDIR /app
COPY --chown=nobody serve.py model.safetensors ./
USER nobody
CMD ["python", "serve.py"]
