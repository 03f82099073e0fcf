# A LoadBalancer Service is published as plain TCP, and needs no class.
apiVersion: v1
kind: Service
metadata:
  name: cache
  annotations:
    # Role "*" puts the pool on private agents, out of the Internet's reach.
    # Without "frontends", the pool would listen on the Service's own port.
    kubernetes.dcos.io/dklb-config: |
      name: internal
      role: "*"
      frontends:
        - servicePort: 6379
          port: 16379
spec:
  type: LoadBalancer
  selector: {app: cache}
  ports:
    - {name: redis, port: 6379, nodePort: 30804}
