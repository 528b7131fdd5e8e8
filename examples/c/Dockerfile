# An image that holds a C program, a bundle with a model, and the C library. From the checkout:
#
#   docker build -f examples/c/Dockerfile -t digits .
#   docker run --rm digits

# A bundle needs a C library that is as new as its maker's, so both stages are of one release.
FROM python:3.12-bookworm AS build
COPY . /src
RUN pip install --no-cache-dir /src
RUN csm bundle /opt/csm --model /src/examples/digits/model
RUN cc /src/examples/c/digits.c $(/opt/csm/bin/csm config --cflags --libs) -o /digits

FROM gcr.io/distroless/base-nossl-debian12:nonroot
COPY --from=build /opt/csm /opt/csm
COPY --from=build /digits /digits
CMD ["/digits", "/opt/csm/model"]
