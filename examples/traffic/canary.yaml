# One request in five goes to the next version. The rule names only the main
# Service; the canary needs a port of the same name.
apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  type: NodePort
  selector: {app: catalog}
  ports:
    - {name: http, port: 80, nodePort: 30821}
---
apiVersion: v1
kind: Service
metadata:
  name: catalog-next
spec:
  type: NodePort
  selector: {app: catalog-next}
  ports:
    - {name: http, port: 80, nodePort: 30822}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: catalog
  annotations:
    kubernetes.dcos.io/dklb-config: |
      name: web
    edgesync.dcos.io/split: |
      catalog: {catalog: 80, catalog-next: 20}
spec:
  ingressClassName: edgelb
  rules:
    - host: catalog.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: catalog, port: {name: http}}}
