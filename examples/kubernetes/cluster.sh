#!/bin/sh
# Runs a Kubernetes API server on loopback until it is interrupted, and writes its kubeconfig to DIR/config.
# It has no nodes and no controllers, and keeps nothing. Needs etcd, kube-apiserver and openssl.
set -eu
[ $# = 1 ] || { echo "Usage: $0 DIR, where DIR does not exist yet" >&2; exit 2; }
mkdir -m 700 "$1"
cd "$1"

openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1 \
  -keyout tls.key -out tls.crt 2>log
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >tokens.csv
cat >config <<END
apiVersion: v1
kind: Config
current-context: example
clusters: [{name: example, cluster: {server: "https://127.0.0.1:16443", certificate-authority: tls.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: example, context: {cluster: example, user: admin}}]
END

etcd --data-dir etcd --listen-peer-urls http://127.0.0.1:12380 \
  --listen-client-urls http://127.0.0.1:12379 --advertise-client-urls http://127.0.0.1:12379 2>>log &
etcd=$!
# A loopback address may be advertised only with the endpoint reconciler off.
kube-apiserver --etcd-servers http://127.0.0.1:12379 --bind-address 127.0.0.1 --secure-port 16443 \
  --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 127.1.0.0/24 \
  --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC \
  --service-account-issuer https://127.0.0.1:16443 \
  --service-account-key-file tls.key --service-account-signing-key-file tls.key 2>>log &
server=$!
trap 'kill -KILL $server $etcd 2>/dev/null' EXIT
trap exit INT TERM
wait $server || { tail -n 5 log >&2; exit 1; }
