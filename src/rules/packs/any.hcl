# What is taken to hold for every provider, with or without a pack of its own.

provider "*" {
  name_attributes = ["id", "name", "identifier", "url", "email", "filename"]
  label_arguments = ["name", "id", "description", "tags", "labels"]

  # The first letter of a page of HTML, and the commonest nouns of errors, where they are no names.
  fixed_phrases = [
    "invalid character '<'",
    "(?:^|: )([Ee]rror)[ :]", "\\b(?:[Aa]n|[Ii]nternal|rpc|unexpected|following) (error)\\b",
    "\\b(?:[Tt]he|[Aa]n?|[Tt]his|[Yy]our|IAM|execution|service|provided|specified|assume) (role|policy|user|group|key|function|bucket|service|request|resource|instance|cluster|database|operation|account|api)\\b",
  ]

  name_places = [
    # A word, and then one in quotes or, as in Azure's ids, a labelled one.
    "(?:[A-Za-z]|Name:) \\\\?\"([^\\s\"/]+?)\\\\?\"", "[A-Za-z] '([^\\s']+)'", "[A-Za-z] `([^\\s`]+)`",
    "\\b[A-Z][A-Za-z0-9]* \\(([^\\s()]*[A-Za-z][^\\s()]*)\\)",
    # The path of an address.
    "https?://[^\\s/\"]+/([^\\s\"]*[^\\s\":,.])", "[A-Za-z] \"(/?[\\w.-]+/[^\\s\"]+)\"",
  ]

  missing_names = [
    "[\"'`(]?([^\\s\"'`()\\\\]+)\\\\?[\"'`)]? (?:(?:was|is|could) )?(?:not (?:be )?found|(?:does not|doesn't) exist|cannot be found)",
    "(?:[Nn]ot found|does not exist|[Nn]o such \\w+|not find(?: the)? [A-Za-z]+|no handler for route|no matches for kind):? \\\\?[\"'`(]?([^\\s\"'`()\\\\]+)",
  ]

  code_places = [
    "(?:^|[:,] )([\\w.-]+):", ", (\\w+)$", "NotReadyYet\\(([^()]*)\\)", "['\"](\\w+)['\"] (?:provisioning )?stat(?:e|us)\\b",
    "(?i)(?:\\b(?:status|state|reason|errors?|message|failed|be)|code)\\\\?[\"']?[ :=]+[\\[(]?\\\\?[\"']?([\\w.-]+)",
  ]
}

# By custom, such a type manages an object that the cloud made by itself.
type "*_default_*" {
  takes_over = true
}
