# How a data source says that it found nothing. Only a read that a `wait` block selects is matched against this, so a
# needless match costs a wait and nothing else.

absence "any" {
  error_message_regex = [
    "not.?(be |been )?found", "no.?such", "(does ?n.?t|do not|did not|not).?exist", "non.?existent",
    "(n't|not|unable to|failed to) (find|locate)", "\\bno (\\S+ ){0,6}(found|match(es|ed|ing)?|exists?)\\b",
    "\\b(no|zero|0) results?\\b", "empty result", "too few results", "(did|does)(n't| not) (match|return) any",
    "(status.?code|status|code|error|http)[\" :=(]+404\\b",
  ]
}
