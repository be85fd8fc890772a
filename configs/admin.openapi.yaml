openapi: 3.1.0
info:
  title: penstock admin API
  version: "1"
  description: |
    Served where `server.admin` says: on a Unix socket, or on TCP with a bearer token.
    An unknown path gets 404, and an unknown method 405 with `Allow`; both have an Error body.
security:
  - token: []
  - {}
paths:
  /v1/grants:
    post:
      operationId: createGrant
      summary: Make a grant
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Terms"}
      responses:
        "201":
          description: The grant. No other reply shows its token.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/IssuedGrant"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
    get:
      operationId: listGrants
      summary: List the live grants, oldest first
      responses:
        "200":
          description: The grants, without their tokens
          content:
            application/json:
              schema:
                type: object
                required: [grants]
                additionalProperties: false
                properties:
                  grants:
                    type: array
                    items: {$ref: "#/components/schemas/Grant", unevaluatedProperties: false}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/grants/{id}:
    patch:
      operationId: amendGrant
      summary: Move a grant's end, or freeze or thaw it
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              minProperties: 1
              additionalProperties: false
              properties:
                ttl: {type: string, description: From now, examples: [90s, 1h30m]}
                frozen: {type: boolean}
      responses:
        "200":
          description: The grant as it is now
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Grant", unevaluatedProperties: false}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: revokeGrant
      summary: End a grant and close its connections
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: Revoked}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: List the requests that wait for a person, oldest first; with a store, those of every replica
      responses:
        "200":
          description: The requests, each with the first 2 KiB of its body
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                additionalProperties: false
                properties:
                  approvals: {type: array, items: {$ref: "#/components/schemas/Waiting"}}
                  partial: &partial {const: true, description: "The store is down, so other replicas are left out"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/approvals/{id}:
    get:
      operationId: getApproval
      summary: Show one waiting request
      parameters: &id
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The request, with the whole of its body
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Waiting"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotWaiting"}
        "413": {$ref: "#/components/responses/TooLargeToRelay"}
        "503": {$ref: "#/components/responses/NoRelay"}
        "504": {$ref: "#/components/responses/NoAnswer"}
    post:
      operationId: decideApproval
      summary: Send a waiting request once, answer a question, or refuse either
      parameters: *id
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Decision"}
      responses:
        "200":
          description: The decision stands, and no other will be taken
          content:
            application/json:
              schema:
                type: object
                required: [id, decision, decided_by]
                additionalProperties: false
                properties:
                  id: {type: string}
                  decision: {enum: [approve, deny]}
                  decided_by: {$ref: "#/components/schemas/Decider"}
                  scope: {enum: [once, run, always]}
                  rule: {type: string, description: The rule with which a question was answered}
                  saved_to: {type: string}
        "400": {$ref: "#/components/responses/BadDecision"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotWaiting"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/NoRelay"}
        "504": {$ref: "#/components/responses/NoAnswer"}
  /v1/rules:
    post:
      operationId: addRule
      summary: Add an allow rule, and answer when it is in force
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RuleTerms"}
      responses:
        "201":
          description: The rule
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AddedRule"}
        "400": {$ref: "#/components/responses/BadRule"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503":
          description: 1,000 rules have been added
          content: &error
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
    get:
      operationId: listRules
      summary: List the added rules, oldest first
      responses:
        "200":
          description: The rules
          content:
            application/json:
              schema:
                type: object
                required: [rules]
                additionalProperties: false
                properties:
                  rules: {type: array, items: {$ref: "#/components/schemas/AddedRule"}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/rules/{id}:
    delete:
      operationId: removeRule
      summary: End an added rule, and cut what only it allowed
      parameters: *id
      responses:
        "204": {description: Removed}
        "400": {description: It is saved in the policy's file, content: *error}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {description: No added rule has this id, content: *error}
  /v1/choices:
    post:
      operationId: findChoices
      summary: Say whether a request is allowed now, and if not, which rules would allow it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              additionalProperties: false
              properties:
                tool: {type: string}
                grant: {type: string}
                method: {type: string, description: Leave it out for a raw connection to the URL's host and port}
                url: {type: string}
      responses:
        "200":
          description: The answer. It changes nothing.
          content:
            application/json:
              schema:
                type: object
                required: [allowed, choices]
                additionalProperties: false
                properties:
                  allowed: {type: boolean}
                  choices: {$ref: "#/components/schemas/Choices"}
        "400": {description: The body is wrong, content: *error}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
  /v1/limits/{id}:
    get:
      operationId: listLimits
      summary: Say what is left of the limits of a grant, or of a tool with that name
      parameters: *id
      responses:
        "200":
          description: The first 100 limits
          content:
            application/json:
              schema:
                type: object
                required: [limits]
                additionalProperties: false
                properties:
                  limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {description: "No live grant has this id, and no tool this name", content: *error}
  /v1/records/{id}:
    get:
      operationId: listRecords
      summary: Give the audit records after the one whose `seq` this is, as far as the last 4 MiB hold them
      parameters: *id
      responses:
        "200":
          description: One record on each line
          content:
            application/jsonl:
              schema: {type: string}
        "400": {description: That is not a number, content: *error}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/replicas:
    get:
      operationId: listReplicas
      summary: List this process and the others that share its store, by name
      responses:
        "200":
          description: The replicas
          content:
            application/json:
              schema:
                type: object
                required: [replicas]
                additionalProperties: false
                properties:
                  replicas: {type: array, items: {$ref: "#/components/schemas/Replica"}}
                  partial: *partial
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/replicas/{id}:
    post:
      operationId: relay
      summary: Have the process with this instance id answer a call
      description: The reply is that of the relayed route, with whatever status that gives.
      parameters: *id
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RelayedCall"}
      responses:
        "200":
          description: The route's reply
          content:
            application/json:
              schema: {type: object}
        "400": {description: The body is wrong or the route cannot be relayed, content: *error}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {description: No running replica has this instance id, content: *error}
        "413": {$ref: "#/components/responses/TooLargeToRelay"}
        "503": {$ref: "#/components/responses/NoRelay"}
        "504": {$ref: "#/components/responses/NoAnswer"}
  /v1/reload:
    post:
      operationId: reload
      summary: Load the policy file again, and answer when it is in force
      responses:
        "200":
          description: The new policy is in force
          content:
            application/json:
              schema: {type: object, required: [reloaded], properties: {reloaded: {const: true}}}
        "400": {$ref: "#/components/responses/BadPolicy"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed if `server.admin.token` is set}
  responses:
    BadRequest:
      description: The body is wrong, or names a tool or source that no listener serves
      content: *error
    BadPolicy: {description: "The policy was refused, and the old one stays", content: *error}
    BadRule: {description: "The rule is wrong, is denied, or cannot be saved", content: *error}
    BadDecision: {description: The body is not a Decision or its rule cannot be added, content: *error}
    NotWaiting: {description: "No such request waits: it may have been decided, withdrawn or timed out", content: *error}
    Unauthorized: {description: The bearer token is missing or wrong, content: *error}
    Forbidden: {description: The Unix socket's peer is in another user namespace, content: *error}
    NotFound: {description: No live grant has this id, content: *error}
    Conflict: {description: Another live grant has this source, content: *error}
    TooLarge: {description: The body is over 64 KiB, content: *error}
    Unavailable: {description: The grant table is full or the shared store is down, content: *error}
    TooLargeToRelay: {description: "The body is over 64 KiB, or another replica's reply over 16 MiB", content: *error}
    NoRelay: {description: "The store is down, or too many calls wait for that replica", content: *error}
    NoAnswer: {description: "The other replica did not answer in 8 s, though it may have acted", content: *error}
  schemas:
    Labels:
      type: object
      maxProperties: 16
      propertyNames: {pattern: "^[A-Za-z0-9_./-]{1,64}$"}
      additionalProperties: {type: string, maxLength: 256, description: 256 bytes of UTF-8 at most}
    Terms:
      type: object
      required: [tool]
      additionalProperties: false
      properties:
        tool: {type: string, minLength: 1}
        ttl: {type: string, default: 10m, examples: [90s, 1h30m]}
        source: {type: string, description: "The one IP address that may use the grant, which then needs no token"}
        labels: {$ref: "#/components/schemas/Labels"}
        allow: {description: "Rules as in a policy. A request must match one of these as well as one of the tool's."}
        deny: {description: Rules as in a policy}
        limits: {description: "Limits as in a policy, counted for this grant alone"}
    Grant:
      type: object
      required: [id, tool, labels, created_at, expires_at]
      properties:
        id: {type: string, pattern: "^[0-9a-f]{16}$"}
        tool: {type: string}
        source: {type: string}
        labels: {type: object, additionalProperties: {type: string}, description: With secrets masked}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        frozen: {type: boolean}
        allow: {description: As it was given}
        deny: {description: As it was given}
        limits: {description: As it was given}
    IssuedGrant:
      $ref: "#/components/schemas/Grant"
      required: [token]
      unevaluatedProperties: false
      properties:
        warning: {type: string, description: Why its scope may not hold}
        token: {type: string, pattern: "^psgrant_[0-9a-f]{64}$"}
        proxy_url: {type: string, format: uri, description: Absent if only a transparent listener serves the source}
    Fields:
      description: Pairs of a name, in lower case, and a value
      type: array
      items: {type: array, minItems: 2, maxItems: 2, items: {type: string}}
    RuleTerms:
      type: object
      required: [rule]
      additionalProperties: false
      properties:
        rule: {type: string, maxLength: 4096, examples: [GET example.com, "{preset: pypi}"]}
        grant: {type: string, description: The one grant that it is for}
        tool: {type: string, description: "With no grant, the tool whose clients all get it"}
        ttl: {type: string, examples: [90s, 1h30m]}
        save: {type: boolean, description: Also add it to the tool in the policy's file}
    AddedRule:
      type: object
      required: [id, rule, tool]
      additionalProperties: false
      properties:
        id: {type: string}
        rule: {type: string}
        tool: {type: string}
        grant: {type: string}
        expires_at: {type: string, format: date-time}
        saved_to: {type: string}
        warning: {type: string, description: Why it may not do what you expect}
    Choices:
      description: Rules that would allow a request, narrowest first
      type: array
      items:
        type: object
        required: [width, rule]
        additionalProperties: false
        properties:
          width: {enum: [suggested, request, host, preset, tunnel]}
          rule: {type: string}
    Limit:
      type: object
      required: [scope, kind, amount]
      additionalProperties: false
      properties:
        scope: {type: string, description: "`tool`, `ceiling`, `grant`, or a rule's id"}
        kind: {enum: [requests, concurrent, upload, download, tokens, spend]}
        amount: {type: number}
        period: {type: integer, description: In seconds}
        left: {type: number, description: "Absent for a `per: client` limit of a whole tool"}
    Replica:
      type: object
      required: [instance, name, version, policy, draining, connections, waiting]
      additionalProperties: false
      properties:
        instance: {type: string, description: "Random for each process, since during an upgrade two have one name"}
        name: {type: string}
        version: {type: string}
        policy: {type: string, description: The digest of its policy}
        draining: {type: boolean}
        connections: {type: integer}
        waiting: {type: integer, description: Approvals and questions}
        self: {const: true, description: It is the one that answers}
    RelayedCall:
      type: object
      required: [method, path]
      additionalProperties: false
      properties:
        method: {enum: [GET, POST, DELETE]}
        path: {type: string, description: "/v1/approvals/{id}, /v1/rules, /v1/rules/{id} or /v1/records/{id}"}
        body: {type: string, description: JSON as text}
    Waiting:
      oneOf: [{$ref: "#/components/schemas/Approval"}, {$ref: "#/components/schemas/Question"}]
    Question:
      description: One client's requests for a host, which no rule matches. The method and URL are the first one's.
      type: object
      required: [id, kind, created_at, expires_at, tool, client, method, url, host, choices, count, others]
      additionalProperties: false
      properties:
        id: {type: string, pattern: "^[0-9a-f]{32}$"}
        kind: {const: question}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        tool: {type: string}
        program: {type: string, description: Only under `run`}
        grant: {type: string}
        labels: {type: object, additionalProperties: {type: string}}
        client: {type: string}
        replica: {type: string, description: Where it waits. Only with a store.}
        method: {type: string}
        url: {type: string}
        host: {type: string}
        justification: {type: string, description: The client's own claim}
        choices: {$ref: "#/components/schemas/Choices"}
        count: {type: integer, description: Of the requests that wait}
        others: {type: array, items: {type: string}, description: The first 10 different methods and URLs among them}
    Approval:
      description: A sandbox wrote the method, URL, operation, fields and body. They are masked; show them as plain text.
      type: object
      required: [id, kind, created_at, expires_at, tool, client, rule, method, url, headers]
      additionalProperties: false
      properties:
        id: {type: string, pattern: "^[0-9a-f]{32}$", description: Also the `id` of its audit records}
        kind: {const: approval}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        tool: {type: string}
        program: {type: string, description: Only under `run`}
        grant: {type: string}
        labels: {type: object, additionalProperties: {type: string}}
        client: {type: string}
        replica: {type: string, description: Where it waits. Only with a store.}
        rule: {type: string, description: The rule that asks}
        credential: {type: string, description: The name of the credential that will be added}
        method: {type: string}
        url: {type: string}
        justification: {type: string, description: The client's own claim}
        operation: {type: object, description: As in the audit record}
        headers: {$ref: "#/components/schemas/Fields"}
        trailers: {$ref: "#/components/schemas/Fields"}
        body:
          type: object
          required: [size]
          oneOf: [{required: [text]}, {required: [base64]}]
          additionalProperties: false
          properties:
            size: {type: integer, description: "Of the whole body, decoded"}
            decoded_from: {type: string, description: The Content-Encoding in which it will be sent}
            text: {type: string}
            base64: {type: string, description: In place of `text` if it is not UTF-8}
            truncated: {const: true, description: Only in a list}
        hides_secrets: {const: true, description: Something that is masked here will be sent unmasked}
    Decision:
      type: object
      required: [decision]
      additionalProperties: false
      properties:
        decision: {enum: [approve, deny]}
        name: {type: string, maxLength: 256, description: "Who decides, for the record"}
        message: {type: string, maxLength: 256, description: For the record. A client that is denied reads it too.}
        scope: {enum: [once, run, always], default: once, description: For approving a question}
        width: {type: string, description: Which of the question's choices; by default the first}
        rule: {type: string, description: A rule of your own in place of those}
    Decider:
      type: object
      required: [via]
      additionalProperties: false
      properties:
        via: {enum: [socket, token]}
        uid: {type: integer, description: Of the Unix socket's peer}
        user: {type: string, description: That uid's name in /etc/passwd}
        replica: {type: string, description: "The replica that was called, if that was another"}
        name: {type: string, description: As the caller claimed}
    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error:
          type: object
          required: [type, message]
          additionalProperties: false
          properties:
            type:
              enum: [bad_request, unknown_tool, unauthorized, forbidden, not_found, method_not_allowed, conflict,
                     too_large, overloaded, store_unavailable, bad_configuration, no_answer]
            message: {type: string}
