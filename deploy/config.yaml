# Settings of "edgesync run". Each key is a flag's name and has a variable too:
# data-dir has EDGESYNC_DATA_DIR. A flag wins over a variable, and that over a
# key. An unknown key is an error.
#
# Each key is shown with its default. On a master, set the first three; check
# with "edgesync doctor --config FILE", and restart the daemon after a change.

# Mesos framework name of the cluster (required)
#kubernetes-cluster-framework-name:

# kubeconfig file of the cluster (default: the cluster that edgesync runs in)
#kubeconfig:

# file with the DC/OS service account's JSON (default: the variable
# SERVICE_ACCOUNT_SECRET)
#service-account-file:

# policy of the API server while the webhook is down: ignore or fail
#admission-failure-policy: ignore

# address of the admission webhook, by default :9748 outside a pod; empty for
# none
#admission-listen: ":8443"

# base64 of the CA certificates with which the admission webhook is registered
#admission-tls-ca-bundle:

# file with the admission webhook's certificate; without it the webhook is off
#admission-tls-cert-file:

# file with the admission webhook's key
#admission-tls-private-key-file:

# ports that agents offer, as ROLE=RANGES with spaces between roles, such as
# slave_public=80,1025-60000 (default: DC/OS's)
#agent-ports:

# let objects take over hand-made entries with the annotation
# edgesync.dcos.io/import
#allow-import: false

# ship the log, signed, to this location: a folder, or s3://BUCKET/PREFIX
#archive:

# file of checks, as for "edgesync check", whose breaches are logged and counted
#check:

# make the Services that ClusterIP backends, per-pod ports and exposed
# StatefulSets need, in a cluster whose RBAC allows it
#companion-services: true

# folder of the store
#data-dir: /var/lib/edgesync

# file of CA certificates to trust besides the system's (default
# /run/dcos/pki/CA/ca-bundle.crt, if it exists)
#dcos-ca-file:

# do not check the certificate of dcos-url
#dcos-insecure-skip-tls-verify: false

# URL of DC/OS, for logging in and for its secret store
#dcos-url: https://master.mesos

# NAMESPACE/NAME of the ConfigMap through which replicas share operators'
# decisions
#decisions-configmap: kube-system/edgesync

# NAMESPACE/NAME:PORT of the Service for unmatched requests; if it is missing or
# empty, HAProxy answers 503
#default-backend: kube-system/dklb:80

# address that answers every request with 503 (default :8080 in a pod, else
# none)
#default-backend-listen:

# TLS Secret, as namespace/name, for clients whose name no certificate has
# (default: a port's oldest certificate)
#default-certificate:

# pool of the Ingresses that name none (default: one that is generated for the
# cluster and the class)
#default-pool:

# record and plan, but write nothing to Edge-LB, DC/OS or Kubernetes
#dry-run: false

# fixed token for Edge-LB, as dklb takes it; prefer edgelb-bearer-token-file
#edgelb-bearer-token:

# file with a token for Edge-LB, in place of the service account's
#edgelb-bearer-token-file:

# instances of a new pool whose objects state no size
#edgelb-default-pool-size: 1

# HOST[:PORT] of Edge-LB's API
#edgelb-host: api.edgelb.marathon.l4lb.thisdcos.directory

# do not check Edge-LB's certificate
#edgelb-insecure-skip-tls-verify: false

# path of Edge-LB's API; through Admin Router it is /service/edgelb
#edgelb-path: /

# DC/OS group in which pools are created
#edgelb-pool-group: dcos-edgelb/pools

# scheme of Edge-LB's API: http or https
#edgelb-scheme: http

# names and globs, with commas, of namespaces whose objects are not ours
#exclude-namespaces:

# list such as RegisterAdmissionWebhook=false,ServeAdmissionWebhook=true; both
# are on unless set
#feature-gates:

# delay an object's deletion until no pool has its entries, with the finalizer
# edgesync.dcos.io/cleanup
#finalizers: false

# hold such removals only if there are at least this many
#hold-removals-count: 10

# hold the removals that a list finds if they are more than this share of all
# objects; 100 never holds
#hold-removals-percent: 50

# class of the Ingresses to serve; with any but edgelb, no Service is served
#ingress-class: edgelb

# with a cluster, write only while holding the Lease; turn it off only for a
# daemon that is alone
#leader-elect: true

# NAMESPACE/NAME of the Lease by which replicas elect their leader (default:
# those of decisions-configmap)
#lease:

# how long standbys wait for a silent leader; below 15s, its last write can land
# after their first
#lease-duration: 15s

# address of the read-only HTTP routes; empty for none
#listen: 127.0.0.1:9747

# format: json, text, or auto for text on a terminal
#log-format: auto

# level: debug, info, warn or error
#log-level: info

# folder of YAML or JSON manifests to use instead of a cluster
#manifests:

# second address for metrics and health (default :10250 in a pod, else none)
#metrics-listen:

# least time between two relaunches of one pool; 0 relaunches for every change
# at once
#min-relaunch-interval: 1m0s

# least time between two writes to one pool
#min-write-interval: 500ms

# how long an object that has moved is still served in its old pool
#move-drain: 5m0s

# names and globs, with commas, of the only namespaces whose objects are ours
# (default: all)
#namespaces:

# file with the URL of a Slack or Mattermost webhook, which is told of taints,
# drift, failovers and more
#notify-url-file:

# host names, with commas, that the page answers to besides localhost, addresses
# and that of listen
#page-hosts:

# name of this process in Events (default: the host name)
#pod-name:

# namespace of the pod that edgesync runs in
#pod-namespace:

# YAML file with the tenant policy, or the policy itself as {rules: [...]}
# (default: anyone may do anything)
#policy:

# bytes that ZooKeeper allows all pools in Edge-LB, for a warning from 80%; 0
# for none
#pools-size-limit: 1048576

# address of Go's profiles, such as 127.0.0.1:6060; empty for none
#pprof-listen:

# try a handshake with each Ingress's Services, as dklb does, and use TLS where
# it is answered
#probe-backend-tls: false

# only record Edge-LB's pools: write nothing, and need no Kubernetes
#record-only: false

# how long a pool's instances may take to load a config; 0 for never asking them
#reload-grace: 15s

# time between full reads of the cluster and of Edge-LB
#resync-period: 2m0s

# remove records older than this, such as 90d; 0 keeps them all
#retention: 0s

# how long a certificate stays in the DC/OS store after its last use
#secret-grace: 10m0s

# file of the key that signs the archive, made if there is none (default:
# signing.key in data-dir)
#signing-key-file:

# kind of addresses in an object's status: auto, public, private or all
#status-addresses: auto

# address ranges, with commas, of the proxies whose X-Forwarded-Proto is kept;
# empty for none
#trusted-proxies: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7
