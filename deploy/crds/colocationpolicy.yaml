apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: colocationpolicies.slackwater.io
spec:
  group: slackwater.io
  scope: Cluster
  names:
    kind: ColocationPolicy
    plural: colocationpolicies
    singular: colocationpolicy
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Precedence, type: integer, jsonPath: .spec.precedence}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        # No defaults here: a field that was left out must stay distinct from one that was set.
        openAPIV3Schema:
          type: object
          description: How Slackwater lends, protects and moves on a set of nodes.
          properties:
            spec:
              type: object
              properties:
                mode:
                  type: string
                  enum: [observe, enforce]
                  description: With observe, the default, Slackwater decides and reports but changes nothing.
                nodeSelector:
                  type: object
                  description: The nodes that the policy governs. By default, all.
                  properties: &selector
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      maxItems: 100
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                namespaceSelector:
                  type: object
                  nullable: true
                  description: The namespaces whose pods all go to Slackwater's scheduler, and may be moved. By default, none.
                  properties: *selector
                precedence:
                  type: integer
                  description: Among the policies that match a node, the highest wins, then the first name. By default, 0.
                lending:
                  type: object
                  properties:
                    method:
                      type: string
                      enum: [forecast, threshold]
                      description: How lendable capacity is found. Both use the threshold rule in this release.
                    risk:
                      type: object
                      description: How often online load may exceed a forecast. Not acted on in this release.
                      properties:
                        cpu: &probability {type: number, minimum: 0, exclusiveMinimum: true, maximum: 0.5}
                        memory: *probability
                    waterlinePercent:
                      type: object
                      description: Batch CPU is capped so that the node stays under this. By default, 90 and 90.
                      properties: &percents
                        cpu: {type: integer, minimum: 0, maximum: 100}
                        memory: {type: integer, minimum: 0, maximum: 100}
                    thresholdPercent:
                      type: object
                      description: What online use leaves under this share of the node is lent. By default, 60 and 65.
                      properties: *percents
                hot:
                  type: object
                  properties:
                    thresholdPercent:
                      type: object
                      description: Online use above this is hot; also the scheduler's load limit. By default, 65 and 90.
                      properties: *percents
                    window:
                      type: string
                      maxLength: 100
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      description: How long a node must stay hot before a pod is moved. By default, 10m.
                    strict:
                      type: boolean
                      description: Leave an online pod pending rather than pass the load limit. By default, false.
                moves:
                  type: object
                  description: How many moves may be under way at once. By default, 1, 2 and 10.
                  properties:
                    perWorkload: &count {type: integer, minimum: 0}
                    perNode: *count
                    perCluster: *count
