"""Mutual TLS between a coordinator and its sites, and masks on all that a site sends."""
