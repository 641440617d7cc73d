openapi: 3.1.0
info:
  title: benchbot
  version: "1"
  description: >-
    Reading a public repository needs no token. Everything else takes a GitHub user's token, and
    benchbot asks GitHub whose it is. What you may not read looks as if it were not there.
servers:
  - url: /api/v1
security:
  - {}
  - github: []

paths:
  /jobs:
    get:
      operationId: listJobs
      summary: List jobs, newest first
      description: A repository that you cannot read, or that benchbot does not know, has none.
      parameters:
        - $ref: "#/components/parameters/repo"
        - $ref: "#/components/parameters/pr"
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/per_page"
      responses:
        "200":
          description: A page of jobs
          content:
            application/json:
              schema:
                type: object
                properties:
                  jobs: { type: array, items: { $ref: "#/components/schemas/Job" } }
                  next_before: { $ref: "#/components/schemas/NextBefore" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: submitJob
      summary: Compare two commits without a pull request
      description: >-
        For people with write access or in `allow`. Both commits must be reachable from the
        repository's own branches or tags.
      security: [{ github: [] }]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [repo, head]
              additionalProperties: false
              properties:
                repo: { type: string, examples: [acme/widget] }
                suite: { type: string, description: "Default: the first default suite" }
                head: { type: string, description: "A branch, a tag or a SHA" }
                base:
                  type: string
                  description: "Default: the merge base with the default branch or, on that branch, the parent"
      responses:
        "201": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /jobs/{id}:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getJob
      summary: Get one job
      responses:
        "200": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /jobs/{id}/cancel:
    parameters: [{ $ref: "#/components/parameters/id" }]
    post:
      operationId: cancelJob
      summary: Cancel a job, under the same rights as by comment
      security: [{ github: [] }]
      responses:
        "200": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /jobs/{id}/log:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getLog
      summary: Get a job's log so far
      description: The text is the measured code's own. A 416 means that a new try has started it afresh.
      parameters:
        - { name: from, in: query, description: Bytes to skip, schema: { type: integer, minimum: 0 } }
      responses:
        "200":
          description: The log
          headers:
            x-benchbot-state: { schema: { $ref: "#/components/schemas/State" } }
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }

  /jobs/{id}/artifacts/{name}:
    parameters:
      - { $ref: "#/components/parameters/id" }
      - { name: name, in: path, required: true, schema: { enum: [base.tar.gz, head.tar.gz, loaders.txt] } }
    get:
      operationId: getArtifact
      summary: Get a file that was kept with a job
      description: The run file's `artifacts` lists them. They expire with the log.
      responses:
        "200":
          description: The file
          content: { application/octet-stream: {} }
        default: { $ref: "#/components/responses/Error" }

  /jobs/{id}/run.json:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      operationId: getRunFile
      summary: Get a finished job's run file
      responses:
        "200":
          description: The same JSON as `benchbot run --json` prints
          content: { application/json: { schema: { $ref: "#/components/schemas/RunFile" } } }
        default: { $ref: "#/components/responses/Error" }

  /results:
    post:
      operationId: insertResults
      summary: Store a run that was measured elsewhere
      description: For people with write access. The body may have 2 MiB, and a name 500 bytes.
      security: [{ github: [] }]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [repo, commit, measurements]
              additionalProperties: false
              properties:
                repo: { type: string }
                commit: { $ref: "#/components/schemas/Sha" }
                branch: { type: string }
                measured_at: { type: string, format: date-time, description: "Default: now" }
                metadata: { type: object, maxProperties: 100, description: Values are kept as text }
                measurements: { type: array, minItems: 1, items: { $ref: "#/components/schemas/Measurement" } }
      responses:
        "201":
          description: Stored
          content:
            application/json:
              schema: { type: object, properties: { id: { type: integer } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: queryResults
      summary: Find inserted runs, last inserted first, with their matching measurements
      description: Any `metadata.KEY=VALUE` is a filter too. A page may be short, or empty, before the end.
      parameters:
        - $ref: "#/components/parameters/repo"
        - { name: scenario, in: query, description: A glob, schema: { type: string } }
        - { name: metric, in: query, schema: { type: string } }
        - { name: commit, in: query, description: A SHA or its start, schema: { type: string } }
        - { name: branch, in: query, schema: { type: string } }
        - { name: since, in: query, schema: { type: string, format: date-time } }
        - { name: until, in: query, description: Exclusive, schema: { type: string, format: date-time } }
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/per_page"
      responses:
        "200":
          description: A page of runs
          content:
            application/json:
              schema:
                type: object
                properties:
                  results: { type: array, items: { $ref: "#/components/schemas/Result" } }
                  next_before: { $ref: "#/components/schemas/NextBefore" }
        default: { $ref: "#/components/responses/Error" }

  /export.csv:
    get:
      operationId: exportSamples
      summary: Stream every sample, of jobs and of inserted runs, with its metadata
      parameters:
        - $ref: "#/components/parameters/repo"
        - $ref: "#/components/parameters/pr"
        - { name: job, in: query, description: Only this job, schema: { type: integer } }
      responses:
        "200":
          description: A line for each sample or histogram bucket
          content: { text/csv: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }

  /openapi.json:
    get:
      operationId: getDescription
      summary: Get this description
      responses:
        "200":
          description: OpenAPI 3.1
          content: { application/json: { schema: { type: object } } }

components:
  securitySchemes:
    github: { type: http, scheme: bearer, description: "A GitHub user's token" }

  parameters:
    id: { name: id, in: path, required: true, schema: { type: integer, minimum: 1 } }
    repo: { name: repo, in: query, required: true, description: OWNER/REPO, schema: { type: string } }
    pr: { name: pr, in: query, description: Only this pull request's, schema: { type: integer, minimum: 1 } }
    before: { name: before, in: query, description: "The last page's `next_before`", schema: { type: integer, minimum: 0 } }
    per_page: { name: per_page, in: query, schema: { type: integer, minimum: 1, maximum: 100, default: 100 } }

  responses:
    Job:
      description: The job
      content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
    Error:
      description: >-
        400 a bad query, 401 no valid token, 403 not allowed, 404 not there or not yours to read,
        413 too large, 422 a bad body or a request that cannot be met, 503 try again.
      content:
        application/json:
          schema: { type: object, properties: { error: { type: string } } }

  schemas:
    Sha: { type: string, pattern: "^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$" }
    NextBefore: { type: [integer, "null"], description: Null on the last page }
    State:
      type: string
      enum: [awaiting_approval, baking, queued, provisioning, building, running, succeeded, failed, cancelled, superseded]
    Job:
      type: object
      properties:
        id: { type: integer }
        state: { $ref: "#/components/schemas/State" }
        suite: { type: string }
        base_sha: { $ref: "#/components/schemas/Sha" }
        head_sha: { $ref: "#/components/schemas/Sha" }
        repo: { type: string }
        pr: { type: [integer, "null"] }
        branch: { type: [string, "null"], description: The branch whose history a scheduled job enters }
        rig: { type: string }
        created_at: { type: string, format: date-time }
        asked_by: { type: string }
        approved_by: { type: [string, "null"] }
        audit: { type: string, description: "Who asked and which rule let it run, as a sentence in Markdown" }
    RunFile:
      type: object
      additionalProperties: true
      properties:
        schema: { type: string, enum: [benchbot-run/1] }
        suite: { type: string }
        verdict: { type: string, enum: [regressed, improved, unchanged, inconclusive, failed] }
        base: { $ref: "#/components/schemas/Commit" }
        head: { $ref: "#/components/schemas/Commit" }
        rows: { type: array, items: { $ref: "#/components/schemas/Row" } }
    Commit:
      type: object
      properties:
        sha: { $ref: "#/components/schemas/Sha" }
        label: { type: [string, "null"] }
    Row:
      type: object
      additionalProperties: true
      properties:
        group: { type: string }
        benchmark: { type: string }
        metric: { type: string }
        unit: { type: string }
        verdict:
          type: [string, "null"]
          enum: [regressed, improved, changed, unchanged, inconclusive, added, removed, failed, null]
        change: { type: [number, "null"], description: "Head over base, less 1" }
        interval: { type: [array, "null"], items: { type: number } }
        rounds: { type: integer }
        base: { $ref: "#/components/schemas/Summary" }
        head: { $ref: "#/components/schemas/Summary" }
    Summary:
      type: [object, "null"]
      description: "Also has mean, stddev, min, p25, p75, p90, p99 and max"
      additionalProperties: true
      properties:
        median: { type: number }
        samples: { type: array, items: { type: number } }
    Result:
      type: object
      properties:
        id: { type: integer }
        inserted_by: { type: string }
        measured_at: { type: string, format: date-time }
        commit: { $ref: "#/components/schemas/Sha" }
        branch: { type: [string, "null"] }
        metadata: { type: object, additionalProperties: { type: string } }
        measurements: { type: array, items: { $ref: "#/components/schemas/Measurement" } }
    Measurement:
      type: object
      required: [scenario, metric]
      oneOf: [{ required: [value] }, { required: [samples] }, { required: [histogram] }]
      additionalProperties: false
      properties:
        scenario: { type: string }
        metric: { type: string }
        unit: { type: string }
        better: { type: string, enum: [lower, higher], default: lower }
        value: { type: number }
        samples: { type: array, minItems: 1, items: { type: number } }
        histogram:
          type: array
          description: Buckets may touch but not overlap
          items:
            type: object
            required: [low, high, count]
            properties:
              low: { type: number }
              high: { type: number }
              count: { type: integer, minimum: 0 }
