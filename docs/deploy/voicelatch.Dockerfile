FROM python:3.14-slim
COPY . /usr/src/voicelatch
RUN pip install --no-cache-dir --constraint /usr/src/voicelatch/constraints.txt "/usr/src/voicelatch[postgres]" \
    && useradd --system --home-dir /var/lib/voicelatch voicelatch \
    && install -d -m 700 -o voicelatch /var/lib/voicelatch
USER voicelatch
ENV VOICELATCH_DATA=/var/lib/voicelatch
CMD ["sh", "/usr/src/voicelatch/docs/deploy/start-voicelatch.sh"]
