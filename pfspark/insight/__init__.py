"""Rules, explanations, suggestions and reports."""
