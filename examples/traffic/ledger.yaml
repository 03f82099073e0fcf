# A TCP Service for the internal network only. Each client stays with one node
# that runs a pod, and the pod learns the client's address from a PROXY header.
apiVersion: v1
kind: Service
metadata:
  name: ledger
  annotations:
    kubernetes.dcos.io/dklb-config: |
      name: web
    edgesync.dcos.io/proxy-protocol: v2
spec:
  type: LoadBalancer
  selector: {app: ledger}
  loadBalancerSourceRanges: [10.0.0.0/8]
  sessionAffinity: ClientIP
  externalTrafficPolicy: Local
  # An API server allocates both ports if they are left out.
  healthCheckNodePort: 30826
  ports:
    - {port: 7400, nodePort: 30825}
