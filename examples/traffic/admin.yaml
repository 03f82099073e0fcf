# Other clients get 403 from this Ingress. Its neighbours on port 80 stay open.
apiVersion: v1
kind: Service
metadata:
  name: admin
spec:
  type: NodePort
  selector: {app: admin}
  ports:
    - {name: http, port: 80, nodePort: 30823}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: admin
  annotations:
    kubernetes.dcos.io/dklb-config: |
      name: web
    edgesync.dcos.io/allow-source-ranges: |
      10.0.0.0/8
      192.0.2.7
      2001:db8::/32
spec:
  ingressClassName: edgelb
  rules:
    - host: admin.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: admin, port: {name: http}}}
