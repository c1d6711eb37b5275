FROM python:3.11-slim-bookworm
COPY server.py /
ENTRYPOINT ["python", "-u", "/server.py"]
