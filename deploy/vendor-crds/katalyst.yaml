# For a cluster that has no Katalyst. The schemas keep every field, VKE's own included;
# Slackwater logs the ones that it does not act on.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: adminqosconfigurations.config.katalyst.kubewharf.io
spec:
  group: config.katalyst.kubewharf.io
  scope: Namespaced
  names: {kind: AdminQoSConfiguration, plural: adminqosconfigurations, shortNames: [aqc]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: katalystcustomconfigs.config.katalyst.kubewharf.io
spec:
  group: config.katalyst.kubewharf.io
  scope: Namespaced
  names: {kind: KatalystCustomConfig, plural: katalystcustomconfigs, shortNames: [kcc]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
