"""A model as one SELECT, built with SQLGlot. Needs the extra ``sql``. Start at `query`."""

from discrimen.errors import require_extra

require_extra("sql", "sqlglot")
