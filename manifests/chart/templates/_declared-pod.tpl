{{/*
CEL for failurePolicy FailUndeclared. It is true only for a pod that surely passes the built-in error rules, and
anything unusual gives false. It must never give an error, which would refuse the pod even while we are up, so counts
and lengths are tested before anything that costs more as they grow.
*/}}
{{- define "ephemeral-guard.isDeclared" -}}
[object.spec.containers + object.spec.?initContainers.orValue([])].all(containers,
  size(containers) <= 64
  && size(object.spec.?volumes.orValue([])) <= 256
  {{- /* ephemeral-storage-request */}}
  && containers.all(c, c.?resources.?requests[?'ephemeral-storage'].hasValue())
  && containers.exists(c, c.resources.requests['ephemeral-storage'] != '0')
  {{- /* implausible-size. RuntimeClass overhead counts as a request, and spec.resources as one more container. */}}
  && (containers + [object.spec]).all(c,
    [c.?resources.?requests.orValue({}), c.?overhead.orValue({})].all(requests, size(requests) <= 16
      && requests.all(name, requests[name] == '0' || {{ include "ephemeral-guard.isPlausible" (list "requests[name]" "name in ['memory', 'ephemeral-storage'] ? '1Ki' : '0'") | indent 8 | trim }}))
    && [c.?resources.?limits.orValue({})].all(limits, size(limits) <= 16
      && limits.all(name, {{ include "ephemeral-guard.isPlausible" (list "limits[name]" "name in ['memory', 'ephemeral-storage'] ? '1Mi' : '0'") | indent 8 | trim }})))
  {{- /* emptydir-medium, memory-emptydir-size-limit, and implausible-size again */}}
  && object.spec.?volumes.orValue([]).all(v, !has(v.emptyDir) || (
    has(v.emptyDir.sizeLimit)
      ? v.emptyDir.?medium.orValue('Memory') == 'Memory' && {{ include "ephemeral-guard.isPlausible" (list "v.emptyDir.sizeLimit" "'1Ki'") | indent 8 | trim }}
      : !has(v.emptyDir.medium))))
{{- end }}

{{/*
Takes CEL for a quantity and for the least that it may be. The pattern keeps large exponents, which are slow to compare,
away from quantity(). Under 64Ti, no pod's total can pass 64 bits, even in thousandths of a CPU.
*/}}
{{- define "ephemeral-guard.isPlausible" -}}
{{- $value := index . 0 -}}
size({{ $value }}) <= 20
&& {{ $value }}.matches('^[0-9.]*[0-9]([mkMGT]|[KMGT]i|e[0-9])?$')
&& quantity({{ $value }}).isLessThan(quantity('64Ti'))
&& !quantity({{ $value }}).isLessThan(quantity({{ index . 1 }}))
{{- end }}
