"""The OpenAPI description of the JSON API. The tests check real replies against it."""

from typing import Any

from mailmargin import __version__

Json = dict[str, Any]


def _of(kind: str | list[str], description: str, **more: Any) -> Json:
    return {"type": kind, "description": description, **more}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(description: str, schema: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": _named(schema)}}}


_USER = _of("string", "Whose model. Without it, the main model.")
_LABEL = _of("string", "What the message is. Required, in the query or in a JSON body.", enum=["spam", "ham"])
_VERDICT = {
    "verdict": _of("string", "Treat unsure as ham.", enum=["ham", "unsure", "spam"]),
    "margin": _of("number", "The SVM's margin. Higher means spam."),
    "probability": _of("number", "Of spam.", minimum=0, maximum=1),
    "score": _of("number", "On SpamAssassin's scale: spam from 5.0."),
    "reason": _of("string", "What decided the verdict."),
}
_SCHEMAS = {
    "Verdict": _object(**_VERDICT, why=_of("string", "For spam that no rule decided: the main causes.")),
    "Lesson": _object(changed=_of("boolean", "False if the filter already stood as asked.")),
    "Explanation": _object(
        **_VERDICT,
        sentence=_of("string", "The reasons in plain words. It may quote the message."),
        base=_of("number", "With every contribution's weight, it adds up to the margin."),
        resembles=_of(
            "array",
            "With meaning on, this owner's taught messages that are nearest in meaning. Otherwise empty.",
            items=_object(
                label=_of("string", "What it was taught as: spam or ham."),
                likeness=_of("number", "1 for the same text."),
                sender=_of("string", "Its From header."),
                subject=_of("string", "Its subject."),
            ),
        ),
        contributions=_of(
            "array",
            "Largest first.",
            items=_object(
                place=_of("string", "The part of the message."),
                text=_of("string", "The word or feature."),
                weight=_of("number", "Positive towards spam."),
            ),
        ),
    ),
    "Status": _object(
        spam=_of("integer", "Lessons of spam."),
        ham=_of("integer", "Lessons of ham."),
        last_lesson=_of(["string", "null"], "When the last lesson came.", format="date-time"),
        thresholds=_object(
            ham=_of(["number", "null"], "Margins under it are ham."),
            spam=_of(["number", "null"], "Margins from it are spam. Null while the evidence is thin."),
        ),
        ready=_of("boolean", "Whether its verdicts can be relied on."),
        advice=_of("string", "What the filter needs next."),
        leans_on_main=_of("boolean", "Whether the main model still takes part in this user's verdicts."),
        prediction=_of(["object", "null"], "Predicted rates on new mail, each with value, low and high."),
        evidence=_of("number", "How much of the record that readiness needs is there.", minimum=0, maximum=1),
        lacking_spam=_of("integer", "How many more ordinary spam that record needs."),
        lacking_ham=_of("integer", "How many more ordinary ham it needs."),
        own_threshold_blocks=_of("boolean", "It would be ready with automatic thresholds."),
        why_no_prediction=_of("string", "Empty when there is a prediction."),
        provisional=_of("integer", "Lessons from delivered mail that nobody corrected."),
        recent=_of("object", "Of recent mail: delivered, spam, unsure, dragged and rescued."),
    ),
    "Health": _object(
        status=_of("string", "Degraded: mail is scored, but lessons are refused.", enum=["ok", "degraded"]),
        reason=_of("string", "Why it is degraded."),
    )
    | {"required": ["status"]},
    "Error": _object(error=_of("string", "What went wrong, and what to do.")),
}
_ERRORS = {
    400: "The request cannot be used.",
    401: "The token is missing or wrong.",
    413: "The body is too large.",
    415: "The body is a form, or compressed.",
    503: "The store cannot be reached. Try again.",
}


def _operation(name: str, summary: str, reply: Json, errors: tuple[int, ...] = (), **query: Json) -> Json:
    return {
        "operationId": name,
        "summary": summary,
        "parameters": [{"name": field, "in": "query", "schema": schema} for field, schema in query.items()],
        "responses": {"200": reply, **{str(status): _json(_ERRORS[status], "Error") for status in errors}},
        "security": [{"token": []}] if 401 in errors else [],
    }


def _about_a_message(name: str, summary: str, reply: Json, **fields: Json) -> Json:
    wrapped = {
        "type": "object",
        "properties": {
            "message": _of("string", "The whole message, as text."),
            "message_base64": _of("string", "The whole message's bytes.", contentEncoding="base64"),
            **fields,
        },
        "oneOf": [{"required": ["message"]}, {"required": ["message_base64"]}],
        "additionalProperties": False,
    }
    content = {
        "message/rfc822": {"schema": {"type": "string", "format": "binary"}},
        "application/json": {"schema": wrapped},
    }
    operation = _operation(name, summary, reply, tuple(_ERRORS), **fields)
    return {"post": operation | {"requestBody": {"required": True, "content": content}}}


def document() -> Json:
    scored = _json("Its verdict.", "Verdict")
    stored = _json("The change is stored.", "Lesson")
    counters = {"description": "Prometheus's text format.", "content": {"text/plain": {"schema": {"type": "string"}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Mailmargin spam filter", "version": __version__},
        "paths": {
            "/deliver": _about_a_message("deliver", "Score a message and count it as delivered", scored, user=_USER),
            "/classify": _about_a_message("classify", "Score a message and leave no trace", scored, user=_USER),
            "/learn": _about_a_message("learn", "Teach or relabel a message", stored, user=_USER, label=_LABEL),
            "/forget": _about_a_message("forget", "Take back a lesson", stored, user=_USER),
            "/explain": _about_a_message(
                "explain", "Say what moved a margin", _json("Its verdict and the parts.", "Explanation"), user=_USER
            ),
            "/status": {
                "get": _operation(
                    "status", "Describe a model", _json("Counts and readiness.", "Status"), (400, 401, 503), user=_USER
                )
            },
            "/metrics": {"get": _operation("metrics", "Count the work of all workers", counters, (401,))},
            "/health": {"get": _operation("health", "Check the daemon", _json("It is answering.", "Health"))},
        },
        "components": {"schemas": _SCHEMAS, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
