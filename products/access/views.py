from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from products.access.actions import request_access
from products.registry.queries import get_product
from tenants.web.request import MemberRequest


class RequestForm(forms.Form):
    reason = forms.CharField(widget=forms.Textarea)


def ask(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    form = RequestForm(request.POST or None)
    if form.is_valid():
        request_access(product, reason=form.cleaned_data["reason"], actor=request.member)
        return redirect(product)
    return render(request, "access/request.html", {"product": product, "form": form})
