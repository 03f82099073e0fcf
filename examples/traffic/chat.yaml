# An application with sessions, WebSockets and a health endpoint.
apiVersion: v1
kind: Service
metadata:
  name: chat
spec:
  type: NodePort
  selector: {app: chat}
  ports:
    - {name: http, port: 80, nodePort: 30824}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: chat
  annotations:
    kubernetes.dcos.io/dklb-config: |
      name: web
    edgesync.dcos.io/sticky-cookie: route
    edgesync.dcos.io/balance: roundrobin
    edgesync.dcos.io/health-check-path: /healthz
    edgesync.dcos.io/timeouts: |
      server: 2m
      tunnel: 12h
spec:
  ingressClassName: edgelb
  rules:
    - host: chat.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: chat, port: {name: http}}}
