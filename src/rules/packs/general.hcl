# Errors that any provider may meet: HTTP, gRPC, the network, and the words that most APIs use.
# It is asked after the provider's own pack. The first rule that matches decides, so the order matters.

doubt "made" {
  action  = "create"
  outcome = "made"
  error_message_regex = [
    "waiting for .{0,200}\\) (to be )?creat(e|ed|ion)\\b", "after (its )?creat(e|ion|ing)", "(was|been) created,? but",
    "inconsistent result after apply",
  ]
  unless_regex = "polling after"
}

# A file that the request is made from.
doubt "nothing-to-send" {
  action              = "create"
  outcome             = "not_made"
  error_message_regex = "\\bopen \\S+ no such file or directory"
}

# The bare word "timeout" is also the name of many settings.
doubt "gave-up" {
  error_message_regex = [
    "deadline.?exceeded", "(context|request|operation) (was )?cancell?ed", "(^|: )timeout($|[:.,])",
    "timeout (while|when|whilst|waiting|awaiting|exceeded|expired|reached|occurred|error|after|during|creating)",
    "(request|gateway|operation|server|client|read|write|response).?timeout", "(reached|exceeded|hit) (the |a )?timeout",
  ]
}

doubt "timed-out" {
  error_message_regex = ["timed.?out", "i/o timeout"]
  unless_regex        = "dial (tcp|udp)"
}

doubt "after-the-create" {
  action = "create"
  error_message_regex = [
    "(^|: )(error:? |failed |while |when |on )*(wait|read|retriev|refresh|poll|describ|find|fetch|gett)ing ",
    "(unable to|failed to|could not|couldn't|cannot) (wait|read|retrieve|refresh|poll|describe|fetch|get) ",
    "\\b(while|whilst|when|error) (waiting|polling)\\b", "\\bwaiting for\\b", "polling (after|failed)",
    "long.running operation", "after (its )?creat(e|ion|ing)", "(was|been) created,? but",
    "inconsistent result after apply", "failed to reach target state", "unexpected state '",
    "couldn't find resource", "empty result", "(?-i)\\bGET:? https?://\\S+ .{0,100}\\b[45]\\d\\d\\b",
    "\\b(newly|just) created", "read.?back",
  ]
}

failed_call "read-or-wait" {
  was = "read"
  error_message_regex = [
    "(^|: )(error:? |failed |while |when |on )*(wait|read|retriev|refresh|poll|describ|find|fetch|gett|list)ing ",
    "(unable to|failed to|could not|couldn't|cannot) (wait|read|retrieve|refresh|poll|describe|fetch|get|list) ",
    "(?-i)\\b(GET:?|Get) \"?https?://", "timeout while waiting for state",
  ]
}

doubt "lost-reply" {
  error_message_regex = [
    "connection (was )?(reset|closed|lost|aborted)", "broken pipe", "\\bEOF\\b", "deserialization failed",
  ]
}

# AWS also uses these statuses to turn a request away.
doubt "server-error" {
  error_message_regex = "(status.?code|status|error|http|response)[ :=]+50[0234]\\b"
  unless_regex        = ["throttl", "RequestLimitExceeded", "SlowDown", "Insufficient\\w*Capacity"]
}

retry "long-quota" {
  class               = "permanent"
  error_message_regex = ["(quota|limit).{0,120}\\bper.?(day|month)\\b", "(daily|monthly).?(limit|quota)"]
}

retry "rate-limit" {
  class = "throttled"
  error_message_regex = [
    "too.?many.?(requests|calls)", "rate.?limit", "throttl(ed|ing)", "rate (has been )?exceeded", "slow.?down",
    "(status.?code|status|code|error|http|response|with|got|returned)[\" :=(]+429\\b", "(^|: )429\\b", "\\(429\\)",
    "request.?limit.?(exceeded|reached)", "abuse detection", "requests per (second|minute|hour)",
    "exceeded.{0,30} request rate",
  ]
  unless_regex = ["(creating|updating|invalid) rate.?limit[^:]*: [^:]*(invalid|400)"]
}

retry "quota" {
  class = "permanent"
  error_message_regex = [
    "quota.{0,80}(exceed|reached|exhaust)", "(exceed|reached|insufficient|over).{0,80}quota",
    "limit.?(exceeded|reached)", "(reached|exceeds?|exceeded) (the|your|its) .{0,40}(limit|maximum)",
    "maximum number of", "payment required",
  ]
  # An SDK that has used up its own retries says so before it gives the real error.
  unless_regex = ["concurren", "simultaneous", "in.progress", "(maximum|max) (number of )?(attempts|retries)"]
}

retry "bad-credentials" {
  class = "permanent"
  error_message_regex = [
    "bad credentials", "invalid.(api.?key|api.?token|access.?token|grant|client|credentials)", "token (has|is) expired",
    "no valid credential", "could not find default credentials", "authentication (failed|error)",
    "x509: certificate (has expired|is valid for)",
  ]
}

retry "busy" {
  class = "blocked"
  error_message_regex = [
    "(operation|update|request|change|action|task|job|deployment|modification|transaction|event)s?\\b.{0,120}\\bin.?progress",
    "in.?progress.{0,60}\\b(operation|update|request)", "OperationInProgress",
    "(another|other|previous|conflicting|concurrent|ongoing|pending|running) (\\w+ ){0,2}(operation|request|update|change|action|task|job|event|process|transaction)",
    "concurrent(ly)?.?(modif|updat|access|edit|writ|change)", "(modified|updated|changed) concurrently",
    "\\b(is|are|currently|resource) (\\w+ )?(locked|busy)\\b", "\\b423 Locked",
    "(acquire|obtain|get) (an? |the )?(\\w+ )?lock", "lock (wait )?timeout", "deadlock",
    "(is|are) (currently|still|already) being (created|modified|updated|deleted|provisioned|processed|configured)",
    "is being (created|modified|updated|deleted|provisioned|terminated)", "code = Aborted", "optimistic lock",
    "etag.?mismatch", "is at [0-9a-f]{7,40} but expected", "check-and-set parameter did not match",
  ]
  unless_regex = ["account is locked"]
}

# Without an address a client falls back to this machine, and a wrong host name never resolves.
retry "nobody-there" {
  class         = "transient"
  needs_suspect = true
  leaves_doubt  = false
  error_message_regex = [
    "dial tcp (127\\.0\\.0\\.1|\\[::1\\]|localhost):\\d+: .{0,80}refused", "no such host",
  ]
}

retry "not-connected" {
  class        = "transient"
  leaves_doubt = false
  error_message_regex = [
    "connection refused", "actively refused",
    "dial (tcp|udp).{0,200}(time(d )?out|unreachable|no route to host|cannot assign requested address)",
    "TLS handshake timeout", "server misbehaving", "temporary failure in name resolution",
    "connectex: A connection attempt failed",
  ]
}

retry "connection-lost" {
  class = "transient"
  error_message_regex = [
    "connection (was |may have been )?(reset|closed|lost|aborted|timed out)", "broken pipe", "(unexpected |: )EOF\\b",
    "^EOF$", "i/o timeout", "forcibly closed", "use of closed network connection",
    "server closed (idle|the) connection", "transport (is closing|connection broken)", "GOAWAY",
    "stream error: stream ID", "Client\\.Timeout exceeded", "timeout awaiting response headers", "tls: bad record MAC",
    "\\b(get|post|put|patch|delete|head) \"?https?://\\S+ (context deadline exceeded|net/http: request canceled)",
    "bad connection", "invalid connection", "request (has )?timed out", "(read|write) tcp .{0,100}timed out",
  ]
}

retry "server-error" {
  class = "transient"
  error_message_regex = [
    "(status.?code|status|code|error|http|response|with|got|returned)[\" :=(]+(408|50[0234]|52[0-4])\\b",
    "(^|: )50[0234]\\b", "\\(50[0234]\\)", "internal.?(server|service)?.?(error|failure|exception)", "bad.?gateway",
    "service.?(is )?(currently )?unavailable", "gateway.?time.?out", "request.?timeout",
    "temporar(il)?y.?(unavailable|error|failure|unable|problem|issue)",
    "code = (Unavailable|Internal|DeadlineExceeded)", "transient.?(error|failure)",
    "upstream (connect error|request timeout)", "no healthy upstream", "server.?(is )?(too )?(busy|overloaded)",
    "under maintenance", "an unexpected error (has )?occurred",
  ]
}

retry "name-taken" {
  class          = "permanent"
  already_exists = true
  error_message_regex = [
    "already.?(exists?|taken|registered|owned|present)", "already been taken",
    "name.{0,60} (already|still) (in use|used)", "duplicate.?(name|key|entry|record)", "must be unique",
    "uniqueness.error", "path is already in use",
  ]
}

retry "not-ready" {
  class = "propagating"
  error_message_regex = [
    "not (yet )?ready", "NotReady",
    "not (yet (available|active|provisioned|visible|propagated)|(available|active) yet)", "eventual(ly)? consisten",
    "still (being |in )?(creat|provision|initiali[sz]|start|pending|propagat)",
    "(to|been|are|fully) (propagate|replicate)d?\\b", "replication (delay|lag)",
  ]
}

retry "in-use" {
  class         = "blocked"
  needs_suspect = true
  action        = ["update", "delete"]
  error_message_regex = [
    "\\bin.use\\b", "InUse", "(being|still|is|currently) (used|referenced|attached|assigned|associated)", "not.?empty",
    "(has|have|contains?) (\\w+ ){0,3}(dependen|child|attached|associated|members|resources)", "depends? on it",
    "still (has|contains)",
  ]
}

# The server asks for another try but does not say why, so the request may have taken effect.
retry "try-again" {
  class         = "transient"
  needs_suspect = true
  error_message_regex = [
    "(try|retry)( \\w+){0,3} (later|shortly|in a (few|moment|while)|in \\d+|after (\\d+|a |some))",
    "please (try again|retry)( (the|your) \\w+)?(\\.|$)", "\\bretr(y|i)able.?error\\b[^']",
    "wait (for )?a (few|moment|while)",
  ]
  unless_regex = [
    "(correct|fix|check|verify|change|remove|choose|specify|update|enable)\\b.{0,160}(try|retry)",
  ]
}

retry "conflict" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "(status.?code|status|code|error|http|got)[\" :=(]+4(09|12|23)\\b", "409.Conflict", "precondition.?(check )?failed",
    "failed.?precondition", "(current|invalid|incorrect|wrong|this) state", "marked for deletion",
    "is immutable and cannot be updated", "at this time",
  ]
}

retry "cannot-delete" {
  class               = "blocked"
  needs_suspect       = true
  action              = "delete"
  error_message_regex = ["can.?not (be )?(delete|remove|detach)", "timeout while waiting for"]
  unless_regex        = ["protect", "default", "permission"]
}

# The provider's own retries ran out, and it does not say what they met.
retry "out-of-time" {
  class               = "transient"
  needs_suspect       = true
  error_message_regex = ["context deadline exceeded"]
}

retry "vanished" {
  class  = "propagating"
  action = "create"
  error_message_regex = [
    "root (object|resource) was present, but now absent", "(not found|404).{0,80}after creat",
    "after creat.{0,200}(not found|404)",
  ]
}

retry "denied" {
  class = "permanent"
  error_message_regex = [
    "access.?(is )?denied", "permission.?denied", "\\bforbidden\\b", "unauthori[sz]ed", "not authori[sz]ed",
    "unauthenticated", "insufficient (privileges|permissions)",
    "(status.?code|status|code|error|http)[\" :=(]+40[13]\\b",
  ]
}

retry "not-found" {
  class         = "propagating"
  needs_suspect = true
  action        = ["create", "update"]
  error_message_regex = [
    "not.?found", "does(n't| not) exist", "could(n't| not) (be )?f(i|ou)nd",
    "(status.?code|status|code|error|http)[\" :=(]+404\\b",
  ]
  unless_regex = ["executable file not found", "no such file", "file .{0,80}(not found|does not exist)"]
}
