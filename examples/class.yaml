# Ingresses that name this class are edgesync's. So are those with the
# annotation kubernetes.io/ingress.class: edgelb, which is the only way on a
# cluster without IngressClasses.
#
# These examples need Kubernetes 1.19 or later: kubectl apply -f examples/
# They state their node ports, so they also work with no cluster at all:
# edgesync run --manifests examples/ ...
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: edgelb
spec:
  controller: edgesync.dcos.io/controller
