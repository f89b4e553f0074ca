from django.urls import path

from products.editor.views import editing, sections, starting, tables, uploads

_PREVIEW = "products/<slug:domain>/<slug:name>/upload/<int:pk>"

app_name = "editor"
urlpatterns = [
    path("new", starting.new, name="new"),
    path("new/file", starting.from_file, name="from_file"),
    path("new/table", starting.from_table, name="from_table"),
    path("new/tables", tables.from_tables, name="from_tables"),
    path("new/tables/<uuid:pk>", tables.progress, name="table_import"),
    path("new/aggregate", starting.from_products, {"several": True}, name="aggregate"),
    path("new/consumer", starting.from_products, {"several": False}, name="consumer"),
    path("new/manifests", starting.from_manifests, name="from_manifests"),
    path("products/<slug:domain>/<slug:name>/edit", editing.edit, name="edit"),
    path(_PREVIEW, uploads.preview, name="upload_preview"),
    path(f"{_PREVIEW}/confirm", uploads.confirm, name="upload_confirm"),
    path(f"{_PREVIEW}/cancel", uploads.cancel, name="upload_cancel"),
    path(f"{_PREVIEW}/settings", uploads.change_settings, name="upload_settings"),
    path("drafts", editing.draft_list, name="drafts"),
    path("drafts/names", editing.names, name="names"),
    path("drafts/<uuid:pk>", editing.draft, name="draft"),
    path("drafts/<uuid:pk>/proposal", starting.proposal, name="proposal"),
    path("drafts/<uuid:pk>/forms/<slug:slug>", sections.section, name="section"),
    path("drafts/<uuid:pk>/forms/<slug:slug>/remove", sections.remove, name="remove_item"),
    path("drafts/<uuid:pk>/try-check", sections.try_check, name="try_check"),
    path("drafts/<uuid:pk>/columns", editing.update_columns, name="update_columns"),
    path("drafts/<uuid:pk>/version", sections.raise_version, name="raise_version"),
    path("drafts/<uuid:pk>/files", editing.sync, name="sync"),
    path("drafts/<uuid:pk>/import", editing.import_files, name="import"),
    path("drafts/<uuid:pk>/export", editing.export, name="export"),
    path("drafts/<uuid:pk>/preview", editing.preview, name="preview"),
    path("drafts/<uuid:pk>/plan", editing.plan, name="plan"),
    path("drafts/<uuid:pk>/discard", editing.discard, name="discard"),
]
