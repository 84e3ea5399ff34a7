apiVersion: v1
kind: Namespace
metadata:
  name: slackwater-system
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: slackwater-batch
value: -1000
preemptionPolicy: Never
description: Batch pods that run in lent capacity. They yield to every online pod.
---
# The admission service fills in the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slackwater
webhooks:
  - name: pods.slackwater.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {namespace: slackwater-system, name: slackwater-admission, path: /pods}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, slackwater-system]}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
