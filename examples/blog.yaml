# A second Ingress that names the same pool as shop.yaml. The two share its
# port 80, and either can leave without disturbing the other.
apiVersion: v1
kind: Service
metadata:
  name: blog
spec:
  type: NodePort
  selector: {app: blog}
  ports:
    - {name: http, port: 80, nodePort: 30803}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
  annotations:
    kubernetes.dcos.io/dklb-config: |
      name: web
spec:
  ingressClassName: edgelb
  rules:
    - host: blog.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: blog, port: {number: 80}}}
