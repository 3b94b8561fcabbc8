// Without `validatorUrl: null`, Swagger UI sends the document's address to an outside service.
SwaggerUIBundle({ url: "v1/openapi.json", dom_id: "#api", deepLinking: true, validatorUrl: null });
