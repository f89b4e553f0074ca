"""Keeps a user's query inside the brackets that it is put in, where a database allows only reading."""

from engine.sources.errors import InputRejected


def require_one_query(sql: str, grammar: str) -> None:
    """With no `grammar`, nothing tells quotes and comments from the rest, so all of the text counts."""
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    marks = {TokenType.L_PAREN: "(", TokenType.R_PAREN: ")", TokenType.SEMICOLON: ";"}
    try:
        punctuation = [marks.get(token.token_type) for token in tokenize(sql, grammar)] if grammar else list(sql)
    except TokenError:
        raise InputRejected("The query has a quote or a comment that does not end.") from None
    depth = 0
    for mark in punctuation:
        depth += (mark == "(") - (mark == ")")
        if depth < 0 or mark == ";":
            break
    else:
        if not depth:
            return
    raise InputRejected("The query is several statements, or its brackets do not match.", fix="Write one SELECT.")
