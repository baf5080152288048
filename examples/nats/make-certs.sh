#!/bin/sh
# Writes ca.pem, server.pem and server-key.pem to the current directory, for the servers named:
#   make-certs.sh DNS:nats1,DNS:nats2,IP:10.0.0.3
# The authority's key is thrown away, so nothing else can be signed with it.
set -eu
names=${1:?name the servers, such as DNS:nats1,DNS:nats2,IP:10.0.0.3}
umask 077
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

openssl req -x509 -newkey rsa:3072 -nodes -days 1825 -subj /CN=tidelog-ca -keyout "$work/ca-key.pem" -out ca.pem
openssl req -newkey rsa:3072 -nodes -subj /CN=tidelog-nats -keyout server-key.pem -out "$work/request.pem"
printf 'subjectAltName=%s\nextendedKeyUsage=serverAuth,clientAuth\n' "$names" >"$work/extensions"
openssl x509 -req -days 1825 -in "$work/request.pem" -extfile "$work/extensions" \
  -CA ca.pem -CAkey "$work/ca-key.pem" -set_serial 2 -out server.pem
