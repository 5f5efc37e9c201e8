"""Texts in many scripts, each with the queries that must find it and no other."""

import unicodedata

FOUND_BY = {
    "WHO travel advice": ["WHO", "who?"],
    "To be, or to be": ["to be"],
    "One willing helper": ["one", "willing"],
    "دليل مُوَظَّف جديد": ["موظف", "مُوَظَّف", "مـوظـف"],
    "إجازة ٢٠٣١": ["اجازه", "2031"],
    "ﻣﺮﺗﺐ": ["مرتب"],
    "کتاب\u200cها": ["کتابها", "کتاب\u200cها", "كتاب"],
    "מְנַהֵל חדש": ["מנהל"],
    "Reise\u00adkosten abrechnen": ["Reisekosten", "Reisekos\u00adten"],
    "\u200fUrlaubs\u2060antrag\u200b": ["urlaubsantrag"],
    "Dienst\u200bwagen": ["dienstwagen", "wagen"],
    "คู่มือพนักงานประจำปี": ["พนักงาน", "คู่มือ", "ประจำปี", "ปี"],
    "รายงานการประชุม": ["รายงาน", "ประชุม"],
    "ລະບຽບພະນັກງານ": ["ພະນັກງານ"],
    "សៀវភៅណែនាំបុគ្គលិកថ្មី": ["បុគ្គលិក"],
    "ဝန်ထမ်းလက်စွဲ": ["ဝန်ထမ်း"],
    "个人所得税申报": ["所得税", "税"],
    unicodedata.normalize("NFD", "出張ガイド"): ["ガイド", "ｶﾞｲﾄﾞ", "出張"],
    "연차휴가를 신청": ["휴가"],
    "कर्मचारी छुट्\u200dटी": ["छुट्टी", "कर्मचारी"],
    "ஊழியர் கையேடு": ["ஊழியர்"],
    "Demande d'allocation": ["allocation", "l’allocation"],
    "L’école dell'infanzia": ["ecole", "infanzia"],
    "Отчёт о рабо\u0301те": ["отчет", "работе"],
    unicodedata.normalize("NFD", "Новый йод"): ["йод"],
    "Άδειες προσωπικού": ["ΑΔΕΙΕΣ", "προσωπικου"],
    unicodedata.normalize("NFD", "Nghỉ phép"): ["nghỉ", "phep"],
    "İZİN formları": ["izin", "FORMLARI"],
    "Acme™ ﬁnance help_desk": ["acme", "finance", "desk"],
    "C++17 style": ["C++", "Ｃ＋＋"],
    "C# conventions": ["C#", "c♯"],
    "C pointers": ["C"],
    "ASP.NET hosting": [".NET", "dotnet"],
    "Net salary": ["net"],
}
DOCUMENTS = [{"id": str(number), "title": text} for number, text in enumerate(FOUND_BY)]
QUERIES = {query: str(number) for number, queries in enumerate(FOUND_BY.values()) for query in queries}
