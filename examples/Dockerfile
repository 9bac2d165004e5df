# Build it in a folder that holds a clone of tapegrad, serve.py and model.safetensors.
FROM python:3.12 AS build
COPY tapegrad /src
RUN pip wheel /src --wheel-dir /wheels

FROM python:3.12-slim
RUN --mount=from=build,source=/wheels,target=/wheels pip install --no-cache-dir --no-index /wheels/*.whl
COPY serve.py model.safetensors ./
USER nobody
CMD ["python", "serve.py"]
