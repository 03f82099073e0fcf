# An Ingress with several paths and a wildcard host. Edge-LB reaches a Service
# through a node port. On a cluster, ClusterIP Services work too: edgesync adds a
# twin that has one.
apiVersion: v1
kind: Service
metadata:
  name: storefront
spec:
  type: NodePort
  selector: {app: storefront}
  ports:
    - {name: http, port: 80, nodePort: 30801}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  type: NodePort
  selector: {app: api}
  ports:
    - {name: http, port: 8080, targetPort: 80, nodePort: 30802}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    # edgesync creates the pool, and deletes it when its last object goes.
    kubernetes.dcos.io/dklb-config: |
      name: web
spec:
  ingressClassName: edgelb
  rules:
    - host: shop.example.com
      http:
        paths:
          # The longest path wins, whatever the order here.
          - path: /
            pathType: Prefix
            backend: {service: {name: storefront, port: {number: 80}}}
          - path: /api
            pathType: Prefix
            backend: {service: {name: api, port: {name: http}}}
    # The star stands for exactly one label.
    - host: "*.shop.example.com"
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: storefront, port: {number: 80}}}
