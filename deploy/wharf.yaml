# Runs two replicas in the namespace wharf, and their sessions' pods in wharf-sessions.
# docs/deployment.md has the steps, including how to create the Secret that the replicas need.
apiVersion: v1
kind: Namespace
metadata:
  name: wharf
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: wharf-sessions
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: wharf, namespace: wharf}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wharf, namespace: wharf-sessions}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, list, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wharf, namespace: wharf-sessions}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wharf}
subjects:
  - {kind: ServiceAccount, name: wharf, namespace: wharf}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: wharf, namespace: wharf}
data:
  config.toml: |
    public_url = "https://wharf.example.com"
    allowed_hosts = ["wharf.wharf", "wharf.wharf.svc", "wharf.wharf.svc.cluster.local"]

    [kube]
    namespace = "wharf-sessions"
    image = "wharf:0.1.0"
    # Refuse folder and scratch sessions, because a host's own disk is deleted with its pod.
    pods_only = true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rust
  namespace: wharf-sessions
  labels: {wharf/template: "true"}
data:
  template.yaml: |
    description: Rust, with an empty workspace
    image: rust:1.95-bookworm
    storage: 20Gi
    spec:
      containers:
        - env:
            - {name: CARGO_HOME, value: /wharf/home/.cargo}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wharf, namespace: wharf}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: wharf}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wharf}
    spec:
      serviceAccountName: wharf
      # Otherwise Kubernetes sets WHARF_PORT for the Service named wharf, and Wharf reads it as its port.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wharf
          image: wharf:0.1.0
          env:
            - {name: WHARF_HOME, value: /home/wharf/state}
            - {name: WHARF_CONFIG, value: /etc/wharf/config.toml}
            - {name: WHARF_LOG_FORMAT, value: json}
          envFrom:
            - secretRef: {name: wharf}
          ports:
            - {name: http, containerPort: 7420}
          # Give the Service time to stop sending calls to this replica before it shuts down.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/wharf}
            - {name: home, mountPath: /home/wharf}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: wharf}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: wharf, namespace: wharf}
spec:
  selector: {app.kubernetes.io/name: wharf}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Deny all ingress to sessions' pods, because hosts reach them through the API server. A pod can
# reach DNS and the internet, but nothing else on a private or link-local address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sessions, namespace: wharf-sessions}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: wharf}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
        # Allow link-local DNS by address, because no selector can match a resolver that runs on the
        # node, such as NodeLocal DNSCache.
        - ipBlock: {cidr: 169.254.0.0/16}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
