//! A router that writes its own OpenAPI document, so that no route is missing from either.

use axum::{
    Router,
    handler::Handler,
    routing::{get, post},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::forms::Refused;

pub(super) struct Described<S> {
    router: Router<S>,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

impl<S: Clone + Send + Sync + 'static> Default for Described<S> {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: Map::new(), schemas: settings.into_generator() }
    }
}

fn content(schema: impl serde::Serialize) -> Value {
    json!({ "application/json": { "schema": schema } })
}

impl<S: Clone + Send + Sync + 'static> Described<S> {
    /// A route that takes the members of `Takes` as its query.
    pub(super) fn get<Takes: JsonSchema, Gives: JsonSchema, T: 'static>(
        mut self,
        path: &str,
        summary: &str,
        handler: impl Handler<T, S>,
    ) -> Self {
        let members = Takes::json_schema(&mut self.schemas).to_value();
        let query = members["properties"].as_object().into_iter().flatten();
        let query =
            query.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema }));
        let operation = self.operation::<Gives>(path, summary, query.collect());
        self.paths.insert(path.into(), json!({ "get": operation }));
        Self { router: self.router.route(path, get(handler)), ..self }
    }

    /// A route that takes `Takes` as its body: `()` for none, and an `Option` if it may be left out.
    pub(super) fn post<Takes: JsonSchema, Gives: JsonSchema, T: 'static>(
        mut self,
        path: &str,
        summary: &str,
        handler: impl Handler<T, S>,
    ) -> Self {
        let mut operation = self.operation::<Gives>(path, summary, Vec::new());
        let body = self.schemas.subschema_for::<Takes>().to_value();
        if body["type"] != "null" {
            operation["requestBody"] =
                json!({ "required": body["$ref"].is_string(), "content": content(body) });
        }
        self.paths.insert(path.into(), json!({ "post": operation }));
        Self { router: self.router.route(path, post(handler)), ..self }
    }

    fn operation<Gives: JsonSchema>(
        &mut self,
        path: &str,
        summary: &str,
        mut parameters: Vec<Value>,
    ) -> Value {
        if path.contains("{id}") {
            parameters.push(json!({ "name": "id", "in": "path", "required": true, "schema": { "type": "string" } }));
        }
        let [answer, refusal] =
            [self.schemas.subschema_for::<Gives>(), self.schemas.subschema_for::<Refused>()];
        json!({
            "operationId": path[1..].replace("/{id}", "").replace('/', "_"),
            "summary": summary,
            "parameters": parameters,
            "responses": {
                "200": { "description": "The answer", "content": content(answer) },
                "default": { "description": "A refusal", "content": content(refusal) },
            },
        })
    }

    pub(super) fn finish(mut self) -> (Router<S>, Value) {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "Pawl, for agents", "version": "1" },
            "servers": [{ "url": "/agent/v1" }],
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.take_definitions(true),
            },
        });
        (self.router, document)
    }
}
