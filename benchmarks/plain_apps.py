"""A plain FastAPI app round a peer model, for `serve` to be measured against."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Post(BaseModel):
    text: str


def plain_app(predict: Callable[[Sequence[str]], Any]) -> FastAPI:
    app = FastAPI()

    @app.post("/v1/score")
    async def score(post: Post) -> dict[str, Any]:  # on one core, faster than a thread for each
        return {"scores": predict([post.text]).tolist()}

    return app


def main() -> None:
    name, _, port = sys.argv[1:]
    if name == "toxic-bert":
        from starter.data.toxic_bert import predict
    else:
        from profanity_check import predict_prob as predict
    predict(["Load it."])
    uvicorn.run(plain_app(predict), port=int(port), access_log=False, timeout_keep_alive=75)


if __name__ == "__main__":
    main()
