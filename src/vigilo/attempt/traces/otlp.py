"""Reads an OTLP export of traces, as protobuf or as JSON."""

import base64
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span as WireSpan
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from vigilo.model.jsonvalue import Json, JsonObject, parse

_ID_KEYS = ("traceId", "spanId", "parentSpanId")


@dataclass(slots=True)
class Span:
    id: str
    parent_id: str
    name: str
    start_ns: int
    end_ns: int
    error: str | None
    attributes: JsonObject
    lost_attributes: bool
    """The SDK's limit on their number made it drop some."""


def exported_spans(body: bytes, *, is_json: bool) -> Iterator[WireSpan]:
    """Raises ValueError."""
    # An export request has the same form, and its module would import gRPC's.
    data = TracesData()
    try:
        if is_json:
            json_format.ParseDict(_with_base64_ids(parse(body.decode())), data, ignore_unknown_fields=True)
        else:
            data.ParseFromString(body)
    except (DecodeError, json_format.ParseError, AttributeError, TypeError) as error:
        raise ValueError(str(error)) from None
    return (span for resource in data.resource_spans for scope in resource.scope_spans for span in scope.spans)


def read_span(span: WireSpan) -> Span:
    error = span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    ids = span.span_id.hex(), span.parent_span_id.hex()
    return Span(*ids, span.name, start, end, error, _pairs(span.attributes), span.dropped_attributes_count > 0)


def _with_base64_ids(export: JsonObject) -> JsonObject:
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    for resource in export.get("resourceSpans") or ():
        for scope in resource.get("scopeSpans") or ():
            for span in scope.get("spans") or ():
                span |= {key: base64.b64encode(bytes.fromhex(span.get(key) or "")).decode() for key in _ID_KEYS}
    return export


def _pairs(pairs: Iterable[KeyValue]) -> JsonObject:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Json:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _pairs(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value" if not math.isfinite(value.double_value):
            return str(value.double_value)
        case kind:
            return getattr(value, kind)
