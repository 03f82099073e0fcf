apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
  annotations:
    kubernetes.io/ingress.class: edgelb
    kubernetes.dcos.io/dklb-paused: "false"
    kubernetes.dcos.io/dklb-config: |
      name: public
      size: 2
spec:
  rules:
    - host: shop.example
      http:
        paths:
          - path: /cart
            pathType: Prefix
            backend:
              service:
                name: cart
                port:
                  number: 80
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: shop
spec:
  type: NodePort
  ports:
    - port: 80
      nodePort: 30080
