# Errors that any provider may meet: HTTP, gRPC, the network, and the words that most APIs use.
# It is asked after the provider's own pack. The first rule that matches decides, so the order matters.
# Its patterns are kinds of wording, drawn from the sources that the other packs name and from public bug reports. The
# widest come last, and all of them need a suspect.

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
    "inconsistent result after apply", "failed to reach target state", "unexpected state '", "couldn't find resource",
    "empty result", "(?-i)\\bGET:? https?://\\S+ .{0,100}\\b[45]\\d\\d\\b", "\\b(newly|just) created", "read.?back",
    "(did ?n[o']t|never|failed to|not able to) (become|reach|transition|stabili[sz]e|finish|complete)",
    "\\bexpected .* to be (active|ready|available|running|created)",
    "not (yet )?(ready|available|active|running|found) (after|within)",
    "\\bis still (pending|creating|provisioning|starting|scaling)", "was present, but now absent", "not yet in state",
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
    "(failed|unable) to (deserialize|unmarshal|decode|parse) (the )?(\\w+ )?(response|http)", "invalid character '<'",
    "(response|body)\\b.*unexpected end of JSON", "giving up after \\d+ attempt", "GOAWAY", "stream error: stream ID",
    "forcibly closed", "transport is closing", "use of closed network connection",
  ]
}

# AWS also uses these statuses to turn a request away.
doubt "server-error" {
  error_message_regex = [
    "(status.?code|status|error|http|response)[\" :=(]+5(0[0234]|2[0-4])\\b", "https?://\\S+ 50[0234]\\b",
    "\\[50[0234]\\]",
  ]
  unless_regex = ["throttl", "RequestLimitExceeded", "SlowDown", "Insufficient\\w*Capacity"]
}

# A 4xx that asks for another try is a refusal, not a failure half way.
doubt "refused-for-now" {
  action  = "create"
  outcome = "not_made"
  error_message_regex = [
    "(status.?code|status|error|http|https?://\\S+)[\" :=(]+4(0[0-79]|[12]\\d)\\b.*(try again|retry)",
  ]
  unless_regex = ["internal", "unexpected error", "unknown error", "unavailable"]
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
    "exceeded.{0,30} request rate", "too (frequent|quickly|fast)", "frequency.{0,20}(limit|exceed)",
    "too many (\\w+ )?(concurrent|simultaneous|parallel|pending|operations|updates|changes)",
    "(concurrent|simultaneous|parallel)\\w*[ _](\\w+[ _]){0,2}(limit|quota)",
    "(limit|maximum|number) (of|on|for) (\\w+ )?(concurrent|simultaneous|parallel)", "\\[429\\]",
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
    "(already|still|currently) (in.?progress|under ?way|being processed|processing|executing)",
    "(while|until) (another|the other|a previous|the previous|the current) ", "only one (\\w+ ){1,8}at a time",
    "(modified|updated|changed) (by another|by someone else|since)",
    "(has|with) (a )?pending (\\w+ )?(event|action|operation|task|change)",
    "(in (the )?process of|undergoing|under) (being |a |an )?(maintenance|upgrad|updat|creat|delet|migrat|modif)",
    "e-?tag\\b.{0,80}(not match|mismatch|stale|out.of.date)", "(version|revision|generation).?conflict",
    "wait (for|until) (it|the \\w+( \\w+)?) (to |is |has )?(complete|finish)", "\\blocked by",
    "\\bbusy (with|completing|processing|doing)\\b",
  ]
  unless_regex = ["account is locked"]
}

# Without an address a client falls back to this machine, and a wrong host name never resolves.
retry "nobody-there" {
  class         = "transient"
  needs_suspect = true
  leaves_doubt  = false
  error_message_regex = [
    "dial tcp (127\\.0\\.0\\.1|\\[::1\\]|localhost):\\d+: .{0,80}refused", "no such host", "dial tcp:? lookup \\S+$",
  ]
}

retry "not-connected" {
  class        = "transient"
  leaves_doubt = false
  error_message_regex = [
    "connection refused", "actively refused",
    "dial (tcp|udp).{0,200}(time(d )?out|unreachable|no route to host|cannot assign requested address)",
    "TLS handshake timeout", "server misbehaving", "temporary failure in name resolution",
    "connectex: A connection attempt failed", "lookup \\S+ .{0,120}(i/o timeout|try again)",
  ]
}

# A new endpoint may answer before it has its own certificate. The handshake failed, so nothing was sent.
retry "wrong-certificate" {
  class         = "transient"
  needs_suspect = true
  leaves_doubt  = false
  error_message_regex = [
    "x509: certificate signed by unknown authority",
    "remote error: tls: (handshake failure|internal error|unrecognized name)",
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
    "http2: (client connection|server sent|timeout)", "no route to host", "network is unreachable",
    "connection (is )?(already closed|shut ?down)",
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
    "under maintenance", "an unexpected error (has )?occurred", "https?://\\S+ (50[0234]|52[0-4])\\b",
    "giving up after \\d+ attempt\\(s\\)$", "temporarily (down|disabled|out of|not |over)", "\\[50[0234]\\]",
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
    "(not|n't) (yet )?(been )?(fully|completely) (\\w+ed|available|ready)\\b",
    "(not|n't) (finished|completed|done) (creat|provision|initiali[sz]|deploy|start)", "propagation (delay|time)",
    "(is|are) (currently |still )?(initiali[sz]ing|being initiali[sz]ed|starting up|warming up|propagating)",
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
  unless_regex = "(correct|fix|check|verify|change|remove|choose|specify|update|enable)\\b.{0,160}(try|retry)"
}

retry "conflict" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "(status.?code|status|code|error|http|got)[\" :=(]+4(09|12|23)\\b", "409.Conflict", "precondition.?(check )?failed",
    "failed.?precondition", "(current|invalid|incorrect|wrong|this) state", "marked for deletion",
    "is immutable and cannot be updated", "at this time", "https?://\\S+ 4(09|12|23|24)\\b", "\\b424 Failed Dependency",
    "(^|: )conflict(:|\\.|$)", "(^|: |\\[)4(09|12|23)\\b",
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
    "(not found|404).{0,80}after creat", "after creat.{0,200}(not found|404)",
    "(root (object|resource)|new value for) was present, but now absent",
  ]
}

# An API that will not say which of the two it is.
retry "missing-or-hidden" {
  class               = "propagating"
  needs_suspect       = true
  action              = ["create", "read", "update"]
  error_message_regex = "(not exist|not found),? or (you |the \\w+ )?(are |is |do |does )?(not|n't|no |lack)"
}

retry "denied" {
  class = "permanent"
  error_message_regex = [
    "access.?(is )?denied", "permission.?denied", "\\bforbidden\\b", "unauthori[sz]ed", "not authori[sz]ed",
    "unauthenticated", "insufficient (privileges|permissions)",
    "(status.?code|status|code|error|http)[\" :=(]+40[13]\\b", "https?://\\S+ 40[13]\\b",
  ]
}

retry "not-found" {
  class         = "propagating"
  needs_suspect = true
  action        = ["create", "read", "update"]
  error_message_regex = [
    "not.?found", "does(n't| not) exist", "could(n't| not) (be )?f(i|ou)nd",
    "(status.?code|status|code|error|http)[\" :=(]+404\\b", "not.?exists?\\b",
    "(can ?not|can't|unable to|failed to) (be )?(find|found|locate|resolve)", "could(n't| not) (be )?(locate|resolve)",
    "\\bno such \\w+", "\\bno (\\S+ ){1,6}(found|exists?)\\b", "non.?existent", "\\bno (results|matching)\\b",
    "https?://\\S+ 404\\b", "(^|: |\\[)404\\b",
  ]
  unless_regex = ["executable file not found", "no such file", "file .{0,80}(not found|does not exist)"]
}

# Another object is not, or not yet, as the request needs it.
retry "wrong-state" {
  class         = "blocked"
  needs_suspect = true
  error_message_regex = [
    "(must|needs? to|has to|should) be (in (an? |the )?)?\\W?(active|available|running|ready|stopped|enabled|attached|verified|online|provisioned)\\b",
    "(\\bnot|n't) (currently |yet |been )?(in (an? |the )?)?\\W?(active|activated|running|online|healthy|stable|attached|connected|initiali[sz]ed|provisioned|verified|validated|established|registered)\\b",
    "(\\bnot|n't) in (an? |the )?(\\S+ ){1,2}(state|status)\\b",
    "\\b(is|are|in|state|status):? (currently |still |an? |the )?\\W?(pending|creating|provisioning|updating|deleting|starting|stopping|modifying|upgrading|transition\\w*)\\b",
    "\\bnot yet\\b", "(may|can|might) take (up to|a few|several|some) ", "\\byet(\\.|$)",
    "must (first )?(be \\w+ed|exist|have \\w+ \\w+) (first|before)\\b", "must first\\b",
    "(recently|just) (been )?(deleted|created)", "(pending|scheduled for) deletion",
    "(invalid|incorrect|illegal|wrong)[ _.]?(\\w+[ _.]?)?(state|status)([:,.]|$| for| of)", "\\bbusy\\b",
    "currently (not available|unavailable)", "\\b(is|are|has) not (been )?enabled",
    "already (attached|associated|assigned|bound) (to|with)",
  ]
  unless_regex = ["not yet (supported|implemented)", "supported yet", "unexpected state '", "time(d.)?out"]
}

# Looser words for an object that is in use.
retry "still-needed" {
  class         = "blocked"
  needs_suspect = true
  action        = ["update", "delete"]
  error_message_regex = [
    "non.?empty", "(has|have|with) (\\w+ )?(active|running|existing|open|assigned) \\w+",
    "(remove|delete|detach|disassociate|unassign|unlink|disable)\\b.{0,120}\\b(first|before)\\b",
    "\\bdependen(t|cy|cies)\\b", "still (exists?|active|running|bound|linked|mounted|present|connected)", "foreign key",
    "\\b(used|referenced|required|needed) by\\b", "\\breferenced (in|as|from)\\b",
  ]
  unless_regex = ["protect", "default"]
}

# The time may have been long, so it is spent only once more.
retry "too-slow" {
  class               = "transient"
  needs_suspect       = true
  max_attempts        = 2
  error_message_regex = "(operation|request|call|query) timed.?out"
}

# A failure with no reason given, or a page from a proxy in place of the reply.
retry "unexplained" {
  class         = "transient"
  needs_suspect = true
  error_message_regex = [
    "(try|retry)( \\w+){0,5} (after|in) (a few|several|some)", "wait (\\w+ ){0,5}(and|then|before) (then )?(re)?try",
    "retry (the|this|your) (request|operation|call)", "(please|and|then) (try again|retry)\\b",
    "(can|may|should) (be )?retr(y|ied)", "something went wrong",
    "(unknown|unexpected) (\\w+ )?(error|exception|failure)(\\.|$| occur)", "invalid character '<'",
    "(response|body)\\b.*unexpected end of JSON", "(server|backend).?(error|failure)\\b",
  ]
  unless_regex = [
    "non.?retr", "not retr",
    "(correct|fix|check|verify|change|remove|choose|specify|provide|use|pick)\\b.{0,160}(try|retry)",
    "make sure|ensure|confirm",
  ]
}

# The cloud has no room at the moment.
retry "no-capacity" {
  class         = "transient"
  needs_suspect = true
  error_message_regex = [
    "(insufficient|not enough|out of|no available) (\\w+ )?capacity", "no valid host was found", "out of stock",
  ]
}

# An API that cannot see an object yet often calls the reference to it invalid.
retry "unknown-reference" {
  class         = "propagating"
  needs_suspect = true
  action        = ["create", "update"]
  error_message_regex = [
    "(invalid|unknown|unrecogni[sz]ed|not a valid) (\\w+ )?(principal|member|role|user|group|team|identity|service account|owner|reference|subnet|network|certificate|key id)s?\\b",
    "\\b(principal|role|user|group|team|identity|service account|subnet|certificate)( \\S+){0,2} is (invalid|not valid|unknown)",
    "(could not|cannot|unable to|failed to) (be )?(assume|verif|validate)", "(verification|ownership) (check )?failed",
  ]
  unless_regex = "\\b(name|format|syntax|characters?|length|type|password|must (be|match|contain)|x509)\\b"
}
